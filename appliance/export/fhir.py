"""An exam as a FHIR R4 transaction. Ids follow from the exam's, so sending it twice is harmless."""

import base64
import re
import uuid
from collections.abc import Iterator
from datetime import timedelta
from typing import Any
from urllib.parse import quote

from appliance.clinical.identity import readable_name
from appliance.clinical.wording import title
from appliance.export.exported_exam import ExportedExam
from appliance.records import narrative
from appliance.records.review_model import Jar, ReviewedFinding
from appliance.records.tables import Row
from appliance.settings.model import FhirSettings

_OURS = "urn:gastrowatch"
_SNOMED, _LOINC, _UCUM = "http://snomed.info/sct", "http://loinc.org", "http://unitsofmeasure.org"
_HL7 = "http://terminology.hl7.org/CodeSystem"
_STATUSES = {"draft": "preliminary", "signed": "final", "amended": "amended"}
_GENDERS = {"F": "female", "M": "male", "O": "other"}


def fhir_bundle(exam: ExportedExam, pdf: bytes, settings: FhirSettings | None = None) -> Row:
    return dict(_without_blanks(_Bundle(exam, settings).built(pdf)))


class _Bundle:
    def __init__(self, exam: ExportedExam, settings: FhirSettings | None) -> None:
        """A server files by what this says, so an identity that nobody confirmed is left out."""
        self._exam, self._entries = exam, list[Row]()
        self._case = case = exam.case if exam.case and exam.case.confirmed else None
        known = case or exam.pseudonyms
        self._patient_id, self._accession = (
            _identifier(kind, value, settings, is_real=bool(case))
            for kind, value in (("patient", known.patient_id), ("accession", known.accession))
        )
        self._patient_id = self._patient_id or {"system": f"{_OURS}:exam", "value": exam.id}
        self._endoscopist = {"display": readable_name(known.endoscopist)}
        self._period = {"start": self._at(0), "end": self._at(exam.duration_s)}
        review = exam.review
        self._status = "amended" if len(review.versions) > 1 else _STATUSES[review.state]
        self._status = "entered-in-error" if exam.is_withdrawn else self._status
        self._labels = [{"system": f"{_HL7}/v3-ObservationValue", "code": "PSEUDED"}] * (not case)
        if exam.origin == "simulated":
            self._labels.append({"system": f"{_HL7}/v3-ActReason", "code": "HTEST"})
        self._patient = self._add_patient()
        self._device = self._add("Device", "", self._device_fields())
        self._procedure = self._add("Procedure", "", self._procedure_fields())

    def built(self, pdf: bytes) -> Row:
        exam, fields = self._exam, narrative.fields(self._exam, ["conclusion"])
        results = [*self._times(), *self._sites(), *map(self._finding, exam.review.findings)]
        document = {"contentType": "application/pdf", "data": base64.b64encode(pdf).decode()}
        report = {
            "identifier": [{"system": f"{_OURS}:exam", "value": exam.id}],
            "basedOn": [
                self._accession and {"type": "ServiceRequest", "identifier": self._accession}
            ],
            "status": self._status,
            "category": [_concept(_LOINC, "LP7796-8", "Endoscopy")],
            "code": _concept(_LOINC, "18751-8", "Endoscopy study"),
            "subject": self._patient,
            "effectivePeriod": self._period,
            "issued": exam.review.versions and exam.review.versions[-1].at,
            "performer": [self._endoscopist],
            "specimen": list(map(self._specimen, exam.review.jars)),
            "result": results,
            "conclusion": "".join(fields.values()),
            "presentedForm": [document | {"title": f"Gastroscopy, {exam.review.version_words}"}],
        }
        self._add("DiagnosticReport", "", report)
        return {"resourceType": "Bundle", "type": "transaction", "entry": self._entries}

    def _add(self, kind: str, name: str, fields: Row) -> Row:
        """Returns a reference to it."""
        key = f"{_OURS}:{self._exam.id}:{bool(self._case)}:{kind}:{name}"
        own = str(uuid.uuid5(uuid.NAMESPACE_URL, key))
        resource = {"resourceType": kind, "id": own, "meta": {"security": self._labels}} | fields
        request = {"method": "PUT", "url": f"{kind}/{own}"}
        self._entries.append(
            {"fullUrl": f"urn:uuid:{own}", "resource": resource, "request": request}
        )
        return {"reference": f"urn:uuid:{own}"}

    def _add_patient(self) -> Row:
        """Made only if the server lacks them, since what it knows of a patient outranks ours."""
        fields: Row = {"id": None, "identifier": [self._patient_id]}
        if case := self._case:
            fields["name"] = list(map(_name, case.patient_name.split("=")))
            fields |= {"gender": _GENDERS.get(case.sex), "birthDate": case.birth_date}
        reference = self._add("Patient", "", fields)
        system, value = (
            quote(re.sub(r"([\\|,$])", r"\\\1", self._patient_id[key]), safe=":/")
            for key in ("system", "value")
        )
        known = f"identifier={system}|{value}"
        self._entries[-1]["request"] = {"method": "POST", "url": "Patient", "ifNoneExist": known}
        return reference

    def _device_fields(self) -> Row:
        exam = self._exam
        return {
            "identifier": [exam.device and {"system": f"{_OURS}:device", "value": exam.device}],
            "deviceName": [{"name": "gastrowatch", "type": "model-name"}],
            "version": [
                {"type": {"text": name}, "value": value}
                for name, value in (("software", exam.software), ("pack", exam.pack))
            ],
            "note": [{"text": words} for words in exam.notices],
        }

    def _procedure_fields(self) -> Row:
        exam = self._exam
        status = "stopped" if exam.type == "aborted" else "completed"
        status = {"in_progress": "in-progress", "interrupted": "unknown"}.get(exam.status, status)
        said = [f"{name}: {words}" for name, words in narrative.fields(exam).items()]
        notes = [*narrative.cautions(exam), *said, *narrative.grades(exam)]
        return {
            "identifier": [{"system": f"{_OURS}:exam", "value": exam.id}],
            "status": "entered-in-error" if exam.is_withdrawn else status,
            "code": _concept(_SNOMED, "76009000", "Esophagogastroduodenoscopy"),
            "subject": self._patient,
            "performedPeriod": self._period,
            "performer": [{"actor": self._endoscopist}],
            "usedReference": [self._device],
            "note": [{"text": words} for words in notes],
        }

    def _observation(self, name: str, code: Row, **fields: Any) -> Row:
        usual = {
            "partOf": [self._procedure],
            "status": self._status,
            "category": [_concept(f"{_HL7}/observation-category", "procedure", "Procedure")],
            "code": code,
            "subject": self._patient,
            "effectiveDateTime": self._period["start"],
        }
        return self._add("Observation", name, usual | fields)

    def _times(self) -> Iterator[Row]:
        if not (times := self._exam.times):
            return
        lengths_s = {"inside": times.inside_s, "in clear view": times.clear_view_s}
        lengths_s |= {f"in {organ}": length_s for organ, length_s in times.organs_s.items()}
        for name, length_s in lengths_s.items():
            code, value = _own("observation", f"time {name}"), _quantity(round(length_s, 1), "s")
            yield self._observation(name, code, valueQuantity=value, device=self._device)

    def _sites(self) -> Iterator[Row]:
        for site in self._exam.reviewed_sites:
            yield self._observation(
                f"site {site.name}",
                _own("observation", "site inspection"),
                valueCodeableConcept=_own("site-state", site.state),
                bodySite=_own("site", site.name) | {"text": site.title},
                method=_own("judged-by", site.by),
                device=self._device if site.by == "pack" else None,
            )

    def _finding(self, found: ReviewedFinding) -> Row:
        """A mark that no person has judged stays preliminary in a signed report."""
        size = found.size_mm and {"valueQuantity": _quantity(found.size_mm, "mm")}
        paris = found.paris and {"valueString": found.paris}
        parts = {"size": size, "Paris class": paris}
        return self._observation(
            f"finding {found.number}",
            _own("observation", "finding"),
            status=self._status if found.accepted or self._exam.is_withdrawn else "preliminary",
            effectiveDateTime=self._at(found.time_s or 0),
            valueCodeableConcept=_own("finding", found.label),
            note=[{"text": ": ".join(narrative.finding(found))}],
            bodySite=found.region and _own("site", found.region),
            method=_own("judged-by", "reviewer" if found.accepted else "pack"),
            device=self._device if found.source == "box" else None,
            component=[{"code": _own("observation", k)} | v for k, v in parts.items() if v],
        )

    def _specimen(self, jar: Jar) -> Row:
        said = [f"{name}: {words}" for name, words in narrative.diagnoses(jar).items()]
        fields = {
            "identifier": [{"system": f"{_OURS}:jar", "value": f"{self._exam.id}-{jar.number}"}],
            "type": _own("specimen", "biopsy"),
            "subject": self._patient,
            "collection": {
                "collectedDateTime": self._at(jar.time_s or 0),
                "quantity": {"value": jar.pieces, "unit": "pieces"},
                "bodySite": _own("site", jar.region),
            },
            "note": [{"text": words} for words in (narrative.jar(jar), *said)],
        }
        return self._add("Specimen", str(jar.number), fields)

    def _at(self, time_s: float) -> str:
        return (self._exam.start + timedelta(seconds=time_s)).isoformat(timespec="seconds")


def _identifier(kind: str, value: str, settings: FhirSettings | None, is_real: bool) -> Row:
    own = f"{_OURS}:{kind}" + "-pseudonym" * (not is_real)
    system = getattr(settings, f"{kind}_system") if settings and is_real else ""
    return {"system": system or own, "value": value} if value else {}


def _name(name: str) -> Row:
    family, *given = name.split("^")
    parts = {"family": family, "given": given[:2], "prefix": given[2:3], "suffix": given[3:]}
    return {"text": readable_name(name)} | (parts if given else {})


def _concept(system: str, code: str, words: str) -> Row:
    return {"coding": [{"system": system, "code": code}], "text": words}


def _own(kind: str, name: str) -> Row:
    words = name.replace("_", " ")
    return _concept(f"{_OURS}:{kind}", "-".join(words.lower().split()), title(words))


def _quantity(value: float, unit: str) -> Row:
    return {"value": value, "unit": unit, "system": _UCUM, "code": unit}


def _without_blanks(value: Any) -> Any:
    """FHIR forbids null, and empty strings, lists and objects."""
    blanks: tuple[object, ...] = None, "", [], {}
    if isinstance(value, dict):
        return {k: v for k, given in value.items() if (v := _without_blanks(given)) not in blanks}
    if isinstance(value, list):
        return [item for item in map(_without_blanks, value) if item not in blanks]
    return value
