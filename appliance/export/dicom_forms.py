"""Our DICOM objects in the forms that a PACS takes, when it will not take them as they are."""

import io
from collections.abc import Iterator, Mapping, Set
from copy import deepcopy

from PIL import Image
from pydicom import Dataset, uid

from appliance.errors import UserError
from appliance.export.dicom import describe_pixels, put_jpeg, uid_of

Accepted = Mapping[str, Set[str]]
"""The transfer syntaxes of each SOP class."""
_PLAIN = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
_PICTURES = (uid.VLEndoscopicImageStorage, uid.SecondaryCaptureImageStorage)
# JPEG has contexts of its own, or a PACS that takes both might choose the larger.
CONTEXTS: list[tuple[str, tuple[str, ...]]] = [
    *((kind, syntaxes) for kind in _PICTURES for syntaxes in ((uid.JPEGBaseline8Bit,), _PLAIN)),
    (uid.EncapsulatedPDFStorage, _PLAIN),
]
_PAGE_SCALE = 2  # 144 dots an inch
_OF_A_DOCUMENT = (
    "EncapsulatedDocument", "EncapsulatedDocumentLength", "MIMETypeOfEncapsulatedDocument",
    "DocumentTitle", "ConceptNameCodeSequence", "AcquisitionDateTime",
)  # fmt: skip


def as_accepted(instance: Dataset, accepted: Accepted) -> list[Dataset]:
    if instance.SOPClassUID == uid.EncapsulatedPDFStorage:
        return [instance] if _takes_pdf(accepted) else list(_pages(instance, accepted))
    if (kind := _class_for_photos(accepted)) != instance.SOPClassUID:
        instance = _secondary(instance, 0)
        instance.ConversionType = "DV"
        del instance.AcquisitionContextSequence
    if uid.JPEGBaseline8Bit not in accepted[kind]:
        instance = deepcopy(instance)
        instance.decompress(generate_instance_uid=False)  # it stays marked as once lossy
    return [instance]


def form_words(accepted: Accepted) -> str:
    kind = _class_for_photos(accepted)
    coding = "in JPEG" if uid.JPEGBaseline8Bit in accepted[kind] else "uncompressed"
    report = "a PDF" if _takes_pdf(accepted) else "pictures of its pages"
    return f"photos as {kind.name.removesuffix(' Storage')}s {coding}, and the report as {report}"


def _class_for_photos(accepted: Accepted) -> uid.UID:
    if not (kind := next((kind for kind in _PICTURES if kind in accepted), None)):
        raise UserError(
            "the PACS takes photos neither as VL Endoscopic nor as Secondary Capture images, "
            "in JPEG or uncompressed; have its keeper allow one"
        )
    return kind


def _takes_pdf(accepted: Accepted) -> bool:
    if not accepted.keys() & {uid.EncapsulatedPDFStorage, uid.SecondaryCaptureImageStorage}:
        raise UserError(
            "the PACS takes the report neither as Encapsulated PDF nor as Secondary Capture; "
            "have its keeper allow one"
        )
    return uid.EncapsulatedPDFStorage in accepted


def _secondary(instance: Dataset, number: int) -> Dataset:
    capture = deepcopy(instance)
    capture.SOPClassUID = uid.SecondaryCaptureImageStorage
    capture.SOPInstanceUID = uid_of([instance.SOPInstanceUID, number])
    return capture


def _pages(document: Dataset, accepted: Accepted) -> Iterator[Dataset]:
    import pypdfium2

    with pypdfium2.PdfDocument(document.EncapsulatedDocument) as pdf:
        pictures: list[Image.Image] = [
            page.render(_PAGE_SCALE).to_pil().convert("RGB") for page in pdf
        ]
    for number, picture in enumerate(pictures, 1):
        page = _secondary(document, number)
        page.ImageComments = f"{document.DocumentTitle}, page {number} of {len(pictures)}"
        for keyword in _OF_A_DOCUMENT:
            delattr(page, keyword)
        page.InstanceNumber, page.PatientOrientation, page.Laterality = number, "", ""
        if accepted[page.SOPClassUID] & set(_PLAIN):
            describe_pixels(page, picture.size, "RGB")
            page.add_new("PixelData", "OB", picture.tobytes())
        else:
            picture.save(jpeg := io.BytesIO(), "JPEG", quality=90, subsampling="4:2:2")
            put_jpeg(page, jpeg.getvalue())
        yield page
