import pytest

pytest.importorskip("torch", reason="the train extra is not installed")

from pathlib import Path

from appliance.exam import events as e
from appliance.records.reviews import add_review
from engines.data.catalogue import catalogue
from engines.data.recipe import read_recipe
from tests.archives import BOX, CASE, PLANTED, add_exam, exam_in, files_holding
from tests.fakes import gastrowatch


@pytest.fixture
def out(tmp_path):
    box, second = (
        tmp_path / "box",
        [
            e.FindingConfirmed(51, 2, "polyp", 0.8, BOX, None),
            e.FindingSighted(51, 2, 3, 0.9, None, None),
        ],
    )
    for verdict, options in [
        ("accepted", {"case": CASE}),
        ("rejected", {"case": CASE}),
        ("accepted", {"origin": "simulated"}),
        ("accepted", {"more": second}),
        (None, {}),
    ]:
        exam_id = add_exam(box, **options)
        if verdict:
            photo = Path(exam_in(box, exam_id)["photos"][0]["file"]).name
            add_review(
                box, exam_id, "finding", {"number": "1", "verdict": verdict, "label": "polyp"}, "x"
            )
            add_review(box, exam_id, "photo", {"photo": photo, "shows": "fundus"}, "x")
    result = gastrowatch("data-set", "--data-dir", box, "--out", tmp_path / "out")
    assert "3 of sites, 2 of findings" in result.stdout
    return tmp_path / "out"


def test_only_what_a_person_labelled_joins_the_starters_data(out, data):
    recipe = read_recipe(out / "recipe.toml")
    examples = catalogue(recipe, out, data)
    sites, lesions = (
        [x for x in examples if x.data_set == f"unit-{n}"] for n in ("sites", "lesions")
    )
    assert len(examples) > 3000
    assert [example.tags for example in sites] == [("fundus",)] * 3
    assert len({example.group for example in lesions}) == 1
    (boxed,) = (found for example in lesions for found in example.annotations)
    assert (boxed.label, boxed.box) == ("polyp", pytest.approx((54, 70, 162, 140)))
    assert files_holding(out, PLANTED) == []


def test_engines_train_reads_it(out):
    recipe = (out / "recipe.toml").read_text().replace('extends = "starter"', 'licence = ""')
    recipe += "[network]\npretrained = false\ninput_size = 64\n[training]\nsteps = 2\nbatch = 2\n"
    (out / "recipe.toml").write_text(recipe)
    for index in out.glob(
        "*/index.csv"
    ):  # a patient's fold is by chance, and 0 is never trained on
        index.write_text(index.read_text().replace(",0\n", ",1\n"))
    result = gastrowatch("engines", "train", out / "recipe.toml", "--run", out / "run")
    assert (result.returncode, (out / "run/scene/trained.pt").exists()) == (0, True), result.stderr
