from appliance.exam.photo_choice import PhotoChoice
from appliance.exam.view import Phase, View
from tests.fakes import completeness, inside

VIEW = View(Phase.RUNNING, 5.0, completeness(["body"]), "body")


def test_a_photo_is_replaced_only_by_a_clearly_better_one():
    choice = PhotoChoice()
    (first,) = choice.propose(VIEW, inside(0, "body"))
    assert choice.propose(VIEW, inside(0, "body", sharpness=9)) == []
    choice.settle(first, kept=True)
    assert choice.propose(VIEW, inside(0, "body", sharpness=1.1)) == []
    assert len(choice.propose(VIEW, inside(0, "body", sharpness=2))) == 1


def test_a_lost_photo_is_taken_again_but_never_from_a_repeat_or_a_blur():
    choice = PhotoChoice()
    choice.settle(*choice.propose(VIEW, inside(0, "body", sharpness=9)), kept=False)
    assert choice.propose(VIEW, inside(0, "body", repeat=True)) == []
    assert choice.propose(VIEW, inside(0, "body", clear=False)) == []
    assert choice.propose(VIEW, inside(0, "body", obscured=True)) == []
    assert len(choice.propose(VIEW, inside(0, "body"))) == 1
