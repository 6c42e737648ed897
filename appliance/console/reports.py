"""Downloads: a report, an export, reviewed photos and the audit."""

import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from flask import Blueprint, Response, abort, g, render_template, request, send_file
from markupsafe import Markup

from appliance.audit.figures import audit_of
from appliance.audit.presenting import audit_csv, audit_html
from appliance.audit.tallies import tallies_of_record
from appliance.console.context import days, folder, needs, user
from appliance.console.exams import exam_for_user
from appliance.errors import UserError
from appliance.export.data_set import export_data_set
from appliance.export.exporter import Exporter
from appliance.export.report import report_pdf
from appliance.records.reader import Selection, read_media, read_record
from appliance.records.tables import Row

pages = Blueprint("reports", __name__)
MOST_EXAMS = 200
SCRATCH = "download-"


@pages.get("/exams/<exam_id>/report.pdf")
@needs("exams")
def report(exam_id: str) -> Response:
    with read_record(folder()) as record:
        exam = exam_for_user(record, exam_id, _identified())
    media = read_media(exam.photos, folder())
    return _download(report_pdf(exam, media), f"report-{exam_id[:8]}.pdf", "application/pdf")


@pages.get("/export")
@needs("exams")
def export_form() -> str:
    return render_template("export.html", most=MOST_EXAMS)


@pages.post("/export")
@needs("exams")
def export() -> Response:
    with read_record(folder()) as record:
        one = request.form.get("exam")
        exam_ids = [exam_for_user(record, one).id] if one else record.ids(Selection(*days()))
    if not 0 < len(exam_ids) <= MOST_EXAMS:
        raise UserError(
            f"those days hold {len(exam_ids)} exams; choose days with 1 to {MOST_EXAMS}"
        )
    identified = _identified()
    g.detail = f"{one or f'{len(exam_ids)} exams'} {g.get('detail', '')}"
    if request.form.get("data_set"):
        return _zipped("reviewed-photos", lambda out: export_data_set(folder(), exam_ids, out))
    exporter = Exporter(folder(), identified)
    return _zipped(
        "gastrowatch-export", lambda out: exporter.export(exam_ids, out).raise_problems()
    )


@pages.get("/audit")
@needs("exams")
def audit() -> str:
    return render_template("audit.html", body=Markup(audit_html(_audit(), whole_page=False)))


@pages.get("/audit.csv")
@needs("exams")
def audit_table() -> Response:
    return _download(audit_csv(_audit(_identified())), "audit.csv", "text/csv")


def _audit(identified: bool | None = None) -> Row:
    named = user().may("identity") if identified is None else identified
    return audit_of(tallies_of_record(folder(), named), *days())


def _identified() -> bool:
    if not request.values.get("identified"):
        return False
    if not user().may("identity"):
        abort(403, f"The role {user().role} sees no identities.")
    g.detail = "with identities"
    return True


def _download(content: bytes, name: str, kind: str) -> Response:
    return Response(
        content, mimetype=kind, headers={"Content-Disposition": f"attachment; filename={name}"}
    )


def _zipped(name: str, write: Callable[[Path], object]) -> Response:
    """Made on the record's own disk, since /tmp may be neither private nor encrypted."""
    file = tempfile.TemporaryFile(dir=folder())  # noqa: SIM115 - the answer closes it
    with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=folder()) as scratch:
        write(Path(scratch, name))
        with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            for path in sorted(Path(scratch).rglob("*")):
                archive.write(path, path.relative_to(scratch))
    file.seek(0)
    return send_file(file, "application/zip", as_attachment=True, download_name=f"{name}.zip")
