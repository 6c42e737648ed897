"""An exam's map after review, for the console and the PDF."""

from dataclasses import dataclass

from appliance.clinical.site_map import Label, Look, Shape, site_map
from appliance.clinical.stomach_drawing import Point
from appliance.exam.completeness import owed_regions
from appliance.records.exam_model import RecordedExam


@dataclass(frozen=True)
class ExamMap:
    shapes: list[tuple[Shape, Look]]
    labels: list[Label]
    pins: list[tuple[int, Point]]


def exam_map(exam: RecordedExam) -> ExamMap:
    drawn = site_map(exam.protocol.definition)
    states = {site.name: site.state for site in exam.reviewed_sites}
    owed = owed_regions(drawn.protocol, exam.regions, states)
    return ExamMap(
        [(shape, drawn.look(shape, states, owed)) for shape in drawn.shapes],
        [*filter(None, (s.label or s.letter for s in drawn.shapes)), *drawn.key],
        drawn.pins((found.number, found.region) for found in exam.review.findings),
    )
