"""What a reviewer should look at before signing."""

from collections.abc import Iterator

from appliance.clinical.wording import counted
from appliance.records import narrative
from appliance.records.exam_model import RecordedExam


def needing_attention(exam: RecordedExam) -> Iterator[tuple[str, str]]:
    """Each with the part of the page that deals with it."""
    review = exam.review
    yield from (("", words) for words in narrative.cautions(exam))
    if exam.is_withdrawn:
        return
    if not (exam.case or review.erased or narrative.particulars(exam)["Accession"] != "unassigned"):
        yield "case", "It has no case."
    if count := sum(not found.accepted for found in review.findings):
        yield "findings", f"Accept or reject {counted(count, 'finding')} that the box marked."
    if count := sum(
        site.state == "not_seen" and site.by != "reviewer" for site in exam.reviewed_sites
    ):
        yield "strip", f"Check the strip for {counted(count, 'site')} that the box did not see."
    if count := sum(not jar.histology for jar in review.jars):
        yield "biopsies", f"{counted(count, 'jar')} awaiting histology."
