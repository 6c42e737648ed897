"""Writes exams to a bundle, in each of the formats asked for."""

import json
from collections import Counter
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from appliance import bundled
from appliance.errors import UserError
from appliance.export import bundle
from appliance.export.csv_tables import CSV_FILES, csv_files
from appliance.export.exported_exam import ExportedExam, exported_exam, read_exported
from appliance.files import sha256
from appliance.privacy.clean import CleanFile
from appliance.records import chain, imports
from appliance.records.folding import UnreadableExamError
from appliance.records.journal import now, open_journal
from appliance.records.keys import PSEUDONYM_KEY, Pseudonyms, pseudonym_keys
from appliance.records.private_rows import forget_all_wrong_patients
from appliance.records.reader import RecordReader, read_record
from appliance.records.tables import Row
from appliance.records.verify import exam_problems
from appliance.settings.model import FhirSettings
from appliance.terminal import track

FORMATS = ("pdf", "csv", "dicom")
"""The usual ones, besides JSON, the media and the signed record, which every bundle has."""


@dataclass
class Outcome:
    written: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    unsound: list[str] = field(default_factory=list)
    """The exams that have them."""

    def raise_problems(self, of: str = "export") -> None:
        if self.problems:
            more = f", and {len(self.problems) - 1} more problems" * (len(self.problems) > 1)
            raise UserError(f"the {of} is not whole: {self.problems[0]}{more}; see `verify`")


class Exporter:
    def __init__(
        self,
        data_dir: Path,
        identified: bool = False,
        formats: Collection[str] = FORMATS,
        backup: bool = False,
        fhir: FhirSettings | None = None,
    ) -> None:
        self._backup, self._fhir = backup, fhir
        self._data_dir, self._identified, self._formats = data_dir, identified, sorted(formats)
        with open_journal(data_dir) as journal:
            self.key = journal.key
            forget_all_wrong_patients(journal)
        self._pseudonyms = Pseudonyms(data_dir)

    def export(
        self,
        exam_ids: Sequence[str],
        out: Path,
        recheck: Container[str] | None = None,
        lost: Mapping[str, str] | None = None,
    ) -> Outcome:
        """Exams that are already there as they stand are left, if they are still sound.

        Only those to `recheck` are hashed for that, if it is given. `lost` has the hashes of
        manifests that should be there and are not.
        """
        outcome = Outcome()
        try:
            with bundle.locked(out, private=self._identified):
                self._claim(out)
                bundle.tidy(out)
                for exam_id in track(exam_ids, "Exporting"):
                    hashed = recheck is None or exam_id in recheck
                    if problems := self._export_exam(exam_id, out / exam_id, hashed):
                        outcome.problems += problems
                        outcome.unsound.append(exam_id)
                    outcome.written.append(out / exam_id / bundle.EXAM)
                self._write_top(out, lost or {})
        except OSError as error:
            raise UserError(f"cannot export to {out}: {error.strerror}; check that disk") from error
        return outcome

    @classmethod
    def rewrite_tables(cls, data_dir: Path, out: Path) -> None:
        """Under its lock, so that the CSV files keep nothing that their exams have lost."""
        manifest = bundle.read_manifest(out) or {}
        if manifest.get("identified") and "exams.csv" in manifest["files"]:
            exporter = cls(data_dir, identified=True, backup=PSEUDONYM_KEY in manifest["files"])
            amended = out.glob(f"*/{bundle.AMENDMENT}")
            changed_s = max((path.stat().st_mtime for path in amended), default=0)
            if manifest["signer"] != exporter.key.public:
                for name in CSV_FILES if changed_s else ():
                    (out / name).unlink(missing_ok=True)
            elif changed_s >= (out / bundle.MANIFEST).stat().st_mtime:
                exporter._write_top(out, {})

    def export_all(self, place: Path) -> Outcome:
        """What this box's own folder there lacks of the whole record."""
        with read_record(self._data_dir) as record:
            exam_ids = record.ids()
        return self.export(exam_ids, bundle.own_folder(place, self.key), recheck=())

    def _claim(self, out: Path) -> None:
        # A backup's folder bears the box's name, so a manifest there that has rotted is ours.
        if not (bundle.read_manifest(out) if self._backup else (out / bundle.MANIFEST).exists()):
            if taken := [name for name in CSV_FILES if (out / name).exists()]:
                raise UserError(f"{out} has a {taken[0]} of its own; choose another folder")
            self._write_top(out, {})
        manifest = bundle.read_manifest(out)
        if not manifest or manifest["signer"] != self.key.public or "exam" in manifest:
            raise UserError(
                f"{out} holds something other than this box's bundle; choose another folder"
            )
        if manifest["identified"] != self._identified:
            kind = "with" if manifest["identified"] else "without"
            raise UserError(f"{out} holds an export {kind} identities; choose another folder")

    def _export_exam(self, exam_id: str, folder: Path, recheck: bool) -> list[str]:
        there = bundle.read_manifest(folder) or {}
        good = there.get("whole") and not (
            recheck and bundle.folder_problems(folder, self.key.public)
        )
        with read_record(self._data_dir) as record:  # for each exam, or the WAL would swell
            hashes = [chain.link_hash(link) for link in record.table("links", exam_id)]
            about = {"exam": exam_id, "identified": self._identified, "formats": self._formats}
            about["head"] = hashes[-1] if hashes else None
            if good and about.items() <= there.items():
                return []
            media: dict[str, CleanFile] = {}
            problems = exam_problems(record, exam_id, self.key.public, self._data_dir, media)
            if (
                good
                and there["head"] not in hashes
                and _copy_has_more_rows(folder, record, exam_id)
            ):
                problems.append(
                    f"exam {exam_id}: the copy in {folder} has rows that the record lacks"
                )
            if problems and good:
                return problems  # a damaged exam must not replace its good copy
            try:
                return self._write_exam(record, folder, about, media, problems)
            except (UnreadableExamError, ValueError, LookupError, TypeError):
                if not problems:
                    raise
                return problems  # its rows no longer make sense, and the other exams must go on

    def _write_exam(
        self,
        record: RecordReader,
        folder: Path,
        about: Row,
        media: dict[str, CleanFile],
        problems: list[str],
    ) -> list[str]:
        exam_id = about["exam"]
        exam = exported_exam(record, exam_id, self._pseudonyms, self._identified)
        rows = record.rows(exam_id)
        current = {item.file for item in exam.media}
        files: dict[str, bytes] = {
            ("" if file in current else "earlier/") + Path(file).name: content
            for file, content in media.items()
        }
        private = record.private(exam_id) if self._identified else None
        files[bundle.RECORD] = bundle.as_json(
            {"rows": rows, "links": record.links(exam_id), "private": private}
        )
        files[bundle.EXAM] = exam.as_file(media)
        try:
            for name, content in self._rendered(exam, media):
                files[name] = content
        except UserError as error:
            problems.append(f"exam {exam_id}: {error}")
        whole = not problems and exam.status != "in_progress"
        bundle.write_exam_folder(folder, self.key, about | {"whole": whole, "at": now()}, files)
        return problems

    def _rendered(
        self, exam: ExportedExam, media: dict[str, CleanFile]
    ) -> Iterator[tuple[str, bytes]]:
        if not {"pdf", "dicom", "fhir"} & set(self._formats):
            return
        from appliance.export.dicom import dicom_files  # these are slow to import
        from appliance.export.fhir import fhir_bundle
        from appliance.export.report import report_pdf

        pdf = report_pdf(exam, media)
        if "pdf" in self._formats:
            yield "report.pdf", pdf
        if "dicom" in self._formats:
            yield from ((f"dicom/{n}", data) for n, data in dicom_files(exam, media, pdf).items())
        if "fhir" in self._formats:
            yield "fhir.json", bundle.as_json(fhir_bundle(exam, pdf, self._fhir), indent=2)

    def _write_top(self, out: Path, lost: Mapping[str, str]) -> None:
        """It covers every exam of ours that is there, from this export or an earlier one."""
        hashes, exams = {f"{name}/{bundle.MANIFEST}": lost[name] for name in lost}, []
        ours = self.key.public, self._identified
        tabled = "csv" in self._formats or (out / "exams.csv").exists()
        for path in sorted(out.glob(f"[!.]*/{bundle.MANIFEST}")):
            found = bundle.read_manifest(path.parent) or {}
            if "exam" in found and (found["signer"], found["identified"]) == ours:
                hashes[f"{path.parent.name}/{path.name}"] = sha256(path.read_bytes())
                amended = bundle.read_amendment(path.parent)["files"].get(bundle.EXAM, ())
                exam, signed = path.with_name(bundle.EXAM), [found["files"][bundle.EXAM], *amended]
                if tabled and exam.is_file() and sha256(exam.read_bytes()) in signed:
                    exams.append(exam)
        files = {"exam.schema.json": bundled.EXAM_SCHEMA.read_bytes()}
        if exams:
            files |= csv_files(read_exported(exam.parent) for exam in exams)
        with read_record(self._data_dir) as record:
            outcomes = imports.outcomes_in(record)
        if outcomes := [o for o in outcomes if self._backup or o.reason]:
            files[bundle.RECORDINGS] = bundle.OUTCOMES.dump_json(outcomes)
        # So that a restored record gives the same pseudonyms. It unmasks them, so no export has it.
        if self._backup:
            files |= {path.name: path.read_bytes() for path in pseudonym_keys(self._data_dir)}
        hashes |= {name: sha256(content) for name, content in files.items()}
        about = {"identified": self._identified, "at": now()}
        files[bundle.MANIFEST] = bundle.signed_manifest(self.key, about, hashes)
        for name, content in files.items():
            bundle.write_read_back(out / name, content, out / name)


def _copy_has_more_rows(copy: Path, record: RecordReader, exam_id: str) -> bool:
    """A restore seals an exam's rows anew, so it is the rows that are compared."""
    try:
        theirs = chain.sealed_digests(json.loads((copy / bundle.RECORD).read_bytes())["links"])
    except (OSError, ValueError, LookupError):
        return False  # it is no good copy after all
    ours = chain.sealed_digests(record.links(exam_id))
    return any(Counter(digests) - Counter(ours[table]) for table, digests in theirs.items())
