"""Judges whether a pack knows the inside of the body from the room."""

from collections.abc import Sequence

from appliance.exam.observation import Presence
from engines.evaluation.cases import Case
from engines.evaluation.results import Results, share


def judge_presence(cases: Sequence[Case], into: Results) -> None:
    """It earns a grade only if it was shown both."""
    outside = [case for case in cases if "outside" in case.example.tags]
    inside = [case for case in cases if "outside" not in case.example.tags]
    if not (outside and inside):
        return
    truths = [(case, "outside") for case in outside] + [(case, "inside") for case in inside]
    calls = [
        (case, case.seen.presence.value, case.seen.presence.value == truth)
        for case, truth in truths
        if case.seen.presence is not Presence.UNSURE
    ]
    into.grade("presence", truths, calls)

    def is_inside(case: Case) -> bool:
        return case.seen.presence is Presence.INSIDE

    into.figures |= {
        "Presence: outside called inside": share(outside, is_inside),
        "Presence: outside called outside": share(
            outside, lambda c: c.seen.presence is Presence.OUTSIDE
        ),
        "Presence: mucosa called inside": share(inside, is_inside),
    }
