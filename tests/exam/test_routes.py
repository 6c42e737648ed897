"""A sample of the routes that tests.benchmarks.routes measures."""

import pytest

from appliance.signals.boards import Lamp
from tests.exam.routes import lamps_of_a_list, outcome

pytestmark = pytest.mark.slow


@pytest.mark.slow
def test_a_skipped_region_is_told_in_time_and_a_complete_exam_sounds_once_at_most():
    outcomes = list(map(outcome, range(48)))
    skipping = [found for found in outcomes if found.skipped]
    assert sum(found.told_in_stomach for found in skipping) >= 0.95 * len(skipping)
    assert all(found.told for found in skipping)
    assert max(found.sounds for found in outcomes if not found.skipped) <= 1


def test_a_list_of_ten_exams_with_scope_changes_never_shows_red():
    lamps = lamps_of_a_list(0)
    assert (Lamp.RED in lamps, lamps.count(Lamp.DARK)) == (False, 11)
