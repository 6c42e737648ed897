"""Stills as a PACS or a processor saves them, under any name."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import cv2
import numpy as np

from appliance.capture.display_geometry import with_square_pixels
from appliance.errors import UserError
from appliance.geometry import Array, Image

if TYPE_CHECKING:
    from pydicom import Dataset

_MAGIC = slice(128, 132), b"DICM"


def is_dicom(content: bytes) -> bool:
    return content[_MAGIC[0]] == _MAGIC[1]


def is_dicom_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return is_dicom(file.read(_MAGIC[0].stop))


def dicom_kind(path: Path) -> Literal["still", "video", "other"] | None:
    """One that is damaged counts as a still, so that it is refused and not passed over."""
    if not is_dicom_file(path):
        return None
    import pydicom  # it is slow to import

    try:
        with reading_dicom(path):
            header = pydicom.dcmread(path, stop_before_pixels=True)
            return "other" if "Rows" not in header else "video" if _moves(header) else "still"
    except UserError:
        return "still"


@contextmanager
def reading_dicom(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of odd headers, which may quote a name
            yield
    except UserError:
        raise
    except Exception as error:  # pydicom's errors share no narrower base
        raise UserError(
            f"{path} is cut short, or is DICOM in a coding that cannot be read;"
            " export it again, uncompressed or as baseline JPEG"
        ) from error


def read_dicom(content: bytes, path: Path, longest_side: int) -> Image:
    import pydicom

    with reading_dicom(path):
        instance = pydicom.dcmread(io.BytesIO(content))
        if "Rows" not in instance:
            raise UserError(f"{path} is DICOM with no picture, such as a report; give a still")
        if max(instance.Rows, instance.Columns) > longest_side:
            raise UserError(f"{path} is over the limit of {longest_side} pixels a side")
        if _moves(instance):
            raise UserError(f"{path} is a video; play it with `replay`")
        return as_screen(instance.pixel_array, instance)


def as_screen(pixels: Array, header: "Dataset") -> Image:
    from pydicom.pixels.processing import apply_color_lut

    bits = header.BitsStored
    if header.PhotometricInterpretation == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, header)
        bits = 8 * pixels.itemsize
    levels: Image = (pixels >> max(0, bits - 8)).astype(np.uint8)
    if header.PhotometricInterpretation == "MONOCHROME1":
        levels = ~levels
    screen = cv2.cvtColor(levels, cv2.COLOR_GRAY2BGR if levels.ndim == 2 else cv2.COLOR_RGB2BGR)
    high, wide = header.get("PixelAspectRatio") or (1, 1)
    return with_square_pixels(screen, wide / high if 0 < wide <= 4 * high <= 16 * wide else 1)


def _moves(header: "Dataset") -> bool:
    from pydicom.uid import MPEGTransferSyntaxes

    is_mpeg = header.file_meta.TransferSyntaxUID in MPEGTransferSyntaxes
    return is_mpeg or int(header.get("NumberOfFrames") or 1) > 1
