"""The earlier findings on this box that look most like a given one."""

from collections import defaultdict

import numpy as np

from appliance.geometry import Array, unit
from appliance.records.reader import RecordReader

_MOST = 3

Precedent = tuple[float, str, int]
"""Likeness from -1 to 1, the exam's id and the finding's number."""


def precedents(record: RecordReader, exam_id: str) -> dict[int, list[Precedent]]:
    """For each of the exam's findings, the likest first."""
    totals = defaultdict[tuple[str, int], Array](lambda: np.zeros(()))
    for other, number, appearance in record.appearances_up_to(exam_id):
        totals[other, number] = totals[other, number] + appearance
    looks = {key: unit(total) for key, total in totals.items()}
    return {
        number: sorted(
            (
                (round(float(own @ look), 3), other, earlier)
                for (other, earlier), look in looks.items()
                if other != exam_id or earlier < number
            ),
            reverse=True,
        )[:_MOST]
        for (exam, number), own in looks.items()
        if exam == exam_id
    }
