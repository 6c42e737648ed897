"""An exam's pictures along its time, for the strip on its page."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from appliance.clinical.wording import clock, title
from appliance.exam.photo_choice import STRIP_EVERY_S
from appliance.records.exam_model import RecordedExam
from appliance.records.tables import Row

_WORDS = {"gap": "No picture", "unplaced": "Not placed"}


@dataclass(frozen=True)
class Scrubber:
    length_s: float
    moments: list[Row]
    """The strip's and the photos, in order."""
    stretches: list[tuple[float, float, str, str]]
    """From, to, the region or its lack, and that in words."""
    marks: list[tuple[float, str, str]]
    """Time, sign and words."""


def scrubber_of(exam: RecordedExam) -> Scrubber:
    def moment(time_s: float, file: str | None, region: str | None) -> Row:
        place = region or "unplaced" if file else "gap"
        words = f"{clock(time_s)} · {_WORDS.get(place) or title(place)}"
        return {"time_s": time_s, "name": file and Path(file).name, "place": place, "words": words}

    strip = [moment(picture.time_s, picture.file, picture.region) for picture in exam.strip]
    regions = {found.number: found.region for found in exam.findings}
    photos = [
        moment(photo.time_s, photo.file, photo.region or regions.get(photo.finding or 0))
        for photo in exam.photos
        if photo.file
    ]
    moments = sorted(strip + photos, key=lambda each: each["time_s"])
    length_s = max(exam.duration_s, STRIP_EVERY_S, *(each["time_s"] for each in moments))
    starts = [(next(run)["time_s"], place) for place, run in groupby(strip, lambda m: m["place"])]
    ends_s = [*(start_s for start_s, _ in starts[1:]), length_s]
    stretches = [
        (start_s, end_s, place, _WORDS.get(place) or title(place))
        for (start_s, place), end_s in zip(starts, ends_s, strict=False)
    ]
    marks = [(acted.time_s, "F", "Frozen") for acted in exam.actions if acted.action == "freeze"]
    marks += [
        (found.time_s, str(found.number), f"{title(found.label)} {found.number}")
        for found in exam.review.findings
        if found.time_s is not None
    ]
    return Scrubber(length_s, moments, stretches, marks)
