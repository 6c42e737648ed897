"""An exam as DICOM: its photos as VL Endoscopic images, and its report as an Encapsulated PDF."""

import io
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path

from PIL import Image
from pydicom import Dataset, FileMetaDataset, encaps, uid

from appliance.clinical.identity import LONGEST, Identity
from appliance.clinical.wording import title
from appliance.errors import UserError
from appliance.export.exported_exam import ExportedExam
from appliance.files import sha256
from appliance.privacy.clean import CleanFile
from appliance.records.exam_model import Photo
from appliance.records.keys import canonical
from appliance.records.review_model import Case

_LONGEST_ACCESSION = 16
_PSEUDONYMOUS = {"accession", "endoscopist", "patient_id", "patient_name"}
_UPPER_GI = ("110861005", "SCT", "Esophagus, stomach and duodenum")
_REPORT = ("18751-8", "LN", "Endoscopy study")


def dicom_files(exam: ExportedExam, media: Mapping[str, CleanFile], pdf: bytes) -> dict[str, bytes]:
    files = {}
    for name, dataset in datasets(exam, media, pdf).items():
        dataset.save_as(file := io.BytesIO(), enforce_file_format=True)
        files[name] = file.getvalue()
    return files


def datasets(exam: ExportedExam, media: Mapping[str, CleanFile], pdf: bytes) -> dict[str, Dataset]:
    """A PACS files by what these say, so an identity that nobody confirmed is left out."""
    case = exam.case if exam.case and exam.case.confirmed else _pseudonymous(exam)
    if len(case.accession.encode()) > _LONGEST_ACCESSION:
        raise UserError(
            f"DICOM takes an accession number of {_LONGEST_ACCESSION} characters at most"
        )
    if len(case.patient_id.encode()) > LONGEST:
        raise UserError(f"DICOM takes a patient id of {LONGEST} bytes at most")
    in_order = sorted(exam.photos, key=lambda photo: photo.time_s)
    photos = [(photo, photo.file) for photo in in_order if photo.file and photo.file in media]
    found = {
        f"{number:03}-{Path(file).stem}.dcm": _image(exam, case, photo, media[file], number)
        for number, (photo, file) in enumerate(photos, 1)
    }
    return found | {"report.dcm": _document(exam, case, pdf, named=bool(exam.case))}


def _pseudonymous(exam: ExportedExam) -> Case:
    known = exam.pseudonyms
    patient_id = known.patient_id or f"GW-{exam.id[:13]}"
    named = {"patient_id": patient_id, "patient_name": "Pseudonymous"}
    return Case.of(Identity.model_validate(vars(known) | named))


def _image(exam: ExportedExam, case: Case, photo: Photo, jpeg: bytes, number: int) -> Dataset:
    image = _instance(
        exam, case, uid.VLEndoscopicImageStorage, 1, (photo.sha256, number), photo.time_s
    )
    image.Modality, image.InstanceNumber = "ES", number
    subject = photo.site or photo.station or photo.region or "region unsure"
    subject = f"Finding {photo.finding}" if photo.finding else title(subject)
    image.ImageComments = f"{subject}; {photo.occasion} photo; named by research software"
    image.ImageType, image.PatientOrientation = ["DERIVED", "PRIMARY"], ""
    image.AnatomicRegionSequence, image.AcquisitionContextSequence = [_code(*_UPPER_GI)], []
    image.BurnedInAnnotation = "NO"
    put_jpeg(image, jpeg)
    return image


def put_jpeg(image: Dataset, jpeg: bytes) -> None:
    image.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    image.LossyImageCompression, image.LossyImageCompressionMethod = "01", "ISO_10918_1"
    describe_pixels(image, Image.open(io.BytesIO(jpeg)).size, "YBR_FULL_422")
    image.add_new("PixelData", "OB", encaps.encapsulate([jpeg]))
    image["PixelData"].is_undefined_length = True


def describe_pixels(image: Dataset, size: tuple[int, int], colours: str) -> None:
    image.Columns, image.Rows = size
    image.SamplesPerPixel, image.PhotometricInterpretation = 3, colours
    image.BitsAllocated, image.BitsStored, image.HighBit = 8, 8, 7
    image.PixelRepresentation = image.PlanarConfiguration = 0


def uid_of(parts: object) -> str:
    return f"2.25.{int(sha256(canonical(parts))[:32], 16)}"


def _document(exam: ExportedExam, case: Case, pdf: bytes, named: bool) -> Dataset:
    version = [review for review in exam.review.history if review.kind != "sent"]
    document = _instance(
        exam, case, uid.EncapsulatedPDFStorage, 2, (len(version), named), exam.duration_s
    )
    document.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    document.Modality, document.InstanceNumber, document.ConversionType = "DOC", 1, "WSD"
    document.BurnedInAnnotation, document.AcquisitionDateTime = "YES" if named else "NO", ""
    document.DocumentTitle, document.ConceptNameCodeSequence = (
        f"Gastroscopy report, {exam.review.version_words}",
        [_code(*_REPORT)],
    )
    document.MIMETypeOfEncapsulatedDocument = "application/pdf"
    document.EncapsulatedDocument, document.EncapsulatedDocumentLength = (
        pdf + b"\0" * (len(pdf) % 2),
        len(pdf),
    )
    return document


def _instance(
    exam: ExportedExam, case: Case, sop_class: uid.UID, series: int, content: object, time_s: float
) -> Dataset:
    known_as = case.model_dump(
        include=None if case.confirmed else _PSEUDONYMOUS, exclude_defaults=True
    )

    def own_uid(*parts: object) -> str:
        """The same when it is sent again, and another once the identity has been corrected."""
        return uid_of([exam.id, known_as, parts])

    started_at, instance = exam.start, Dataset()
    instance.file_meta = FileMetaDataset()
    instance.SpecificCharacterSet = "ISO_IR 192"
    instance.SOPClassUID, instance.SOPInstanceUID = sop_class, own_uid(series, content)
    instance.StudyInstanceUID = case.study_uid or own_uid()
    instance.SeriesInstanceUID, instance.SeriesNumber = own_uid(series), series
    instance.SeriesDescription = f"gastrowatch, {exam.origin.upper()}"
    instance.PatientName, instance.PatientID = _person(case.patient_name), case.patient_id
    instance.PatientBirthDate = (case.birth_date or "").replace("-", "")
    instance.PatientSex, instance.AccessionNumber = case.sex, case.accession
    instance.ReferringPhysicianName, instance.StudyID = _person(case.referrer), exam.id[:8]
    _add_order(instance, case)
    instance.PerformingPhysicianName = _person(case.endoscopist)
    taken_at = started_at + timedelta(seconds=time_s)
    instance.StudyDate, instance.StudyTime = f"{started_at:%Y%m%d}", f"{started_at:%H%M%S}"
    instance.ContentDate, instance.ContentTime = f"{taken_at:%Y%m%d}", f"{taken_at:%H%M%S}"
    instance.TimezoneOffsetFromUTC = f"{started_at:%z}"
    instance.Manufacturer, instance.SoftwareVersions = "gastrowatch", exam.software
    return instance


def _add_order(instance: Dataset, case: Case) -> None:
    """By these a PACS matches the study to what was ordered."""
    if case.patient_issuer:
        instance.IssuerOfPatientID = _cut(case.patient_issuer)
    if case.accession_issuer:
        instance.IssuerOfAccessionNumberSequence = [issuer := Dataset()]
        issuer.LocalNamespaceEntityID = case.accession_issuer
    request = Dataset()
    if case.procedure:
        instance.StudyDescription = request.RequestedProcedureDescription = _cut(case.procedure)
    ids = {"RequestedProcedureID": case.procedure_id, "ScheduledProcedureStepID": case.step_id}
    for keyword, value in ids.items():
        if 0 < len(value.encode()) <= _LONGEST_ACCESSION:
            setattr(request, keyword, value)
    if request:
        instance.RequestAttributesSequence = [request]


def _cut(text: str) -> str:
    return text.encode()[:LONGEST].decode(errors="ignore")  # strict readers count bytes


def _person(name: str) -> str:
    """A name whose parts are not known, or are more than DICOM has, is all family name."""
    if name.count("=") > 2 or any(group.count("^") > 4 for group in name.split("=")):
        name = " ".join(name.replace("=", "^").split("^"))
    name += "^" * (bool(name) and "^" not in name)
    return _cut(name)


def _code(value: str, scheme: str, meaning: str) -> Dataset:
    code = Dataset()
    code.CodeValue, code.CodingSchemeDesignator, code.CodeMeaning = value, scheme, meaning
    return code
