"""An exam's strip, with a gap for each interval that has no picture."""

from collections.abc import Iterator, Sequence

from appliance.exam.photo_choice import STRIP_EVERY_S
from appliance.records.tables import Row


def with_gaps(pictures: Sequence[Row], duration_s: float) -> Iterator[Row]:
    """After a split or a merge the intervals need not start at even seconds."""
    due_s = 0.0
    for picture in [*pictures, {"since_s": duration_s}]:
        while picture["since_s"] - due_s >= STRIP_EVERY_S / 2:
            yield {"time_s": round(due_s, 3)}
            due_s += STRIP_EVERY_S
        if "file" in picture:
            yield picture
            due_s = picture["since_s"] + STRIP_EVERY_S
