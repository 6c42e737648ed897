"""Downloads: a report, an export and reviewed photos."""

import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from flask import Blueprint, Response, g, render_template, request, send_file
from flask.typing import ResponseReturnValue

from appliance.console.context import days, download, exam_for_user, folder, needs, wants_identities
from appliance.errors import UserError
from appliance.export.data_set import export_data_set
from appliance.export.exporter import Exporter
from appliance.export.report import report_pdf
from appliance.records.reader import Selection, read_media, read_record

pages = Blueprint("reports", __name__)
MOST_EXAMS = 200
SCRATCH = "download-"
_PROBLEMS = "PROBLEMS.txt"


@pages.get("/exams/<exam_id>/report.pdf")
@needs("exams", "Downloaded the report")
def report(exam_id: str) -> ResponseReturnValue:
    identified, version = wants_identities(), request.args.get("version", 0, int)
    with read_record(folder()) as record:
        exam, now = exam_for_user(record, exam_id, identified, version), record.exam(exam_id, False)
    superseded = now.review.version_words != exam.review.version_words
    superseded |= now.is_withdrawn != exam.is_withdrawn
    content = report_pdf(exam, read_media(exam.report_pictures, folder()), superseded)
    return download(content, f"report-{exam_id[:8]}.pdf", "application/pdf")


@pages.get("/export")
@needs("exams", None)
def export_form() -> str:
    return render_template("export.html", most=MOST_EXAMS)


@pages.post("/export")
@needs("exams", "Downloaded a bundle")
def export() -> Response:
    identified = wants_identities()
    with read_record(folder()) as record:
        one = request.form.get("exam")
        exam_ids = [exam_for_user(record, one).id] if one else record.ids(Selection(*days()))
    if not 0 < len(exam_ids) <= MOST_EXAMS:
        raise UserError(
            f"those days hold {len(exam_ids)} exams; choose days with 1 to {MOST_EXAMS}"
        )
    g.exams = exam_ids
    if request.form.get("data_set"):
        g.action = "Downloaded reviewed photos"
        return _zipped("reviewed-photos", lambda out: export_data_set(folder(), exam_ids, out))

    def write(out: Path) -> None:
        """One lost photo must not keep back the rest."""
        if problems := Exporter(folder(), identified).export(exam_ids, out).problems:
            lines = ["This export is not whole:", *problems, ""]
            (out / _PROBLEMS).write_text("\n".join(lines), encoding="utf-8")

    return _zipped("gastrowatch-export", write)


def _zipped(name: str, write: Callable[[Path], object]) -> Response:
    """Made on the record's own disk, since /tmp may be neither private nor encrypted."""
    file = tempfile.TemporaryFile(dir=folder())  # noqa: SIM115 - the answer closes it
    with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=folder()) as scratch:
        write(Path(scratch, name))
        flaw = "-NOT-WHOLE" * Path(scratch, name, _PROBLEMS).exists()
        with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            for path in sorted(Path(scratch).rglob("*")):
                archive.write(path, path.relative_to(scratch))
    file.seek(0)
    return send_file(file, "application/zip", as_attachment=True, download_name=f"{name}{flaw}.zip")
