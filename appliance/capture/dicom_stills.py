"""Stills as a PACS or a processor saves them, under any name."""

import io
import warnings
from pathlib import Path

import cv2
import numpy as np

from appliance.errors import UserError
from appliance.geometry import Image

_MAGIC = slice(128, 132), b"DICM"


def is_dicom(content: bytes) -> bool:
    return content[_MAGIC[0]] == _MAGIC[1]


def is_dicom_still(path: Path) -> bool:
    """Not a video, a report or an index. One that is damaged counts, so that it is refused."""
    with path.open("rb") as file:
        if not is_dicom(file.read(_MAGIC[0].stop)):
            return False
    import pydicom  # it is slow to import

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            header = pydicom.dcmread(path, stop_before_pixels=True)
            return "Rows" in header and int(header.get("NumberOfFrames") or 1) == 1
    except Exception:  # pydicom's errors share no narrower base
        return True


def read_dicom(content: bytes, path: Path, longest_side: int) -> Image:
    import pydicom
    from pydicom.pixels.processing import apply_color_lut

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of odd headers, which may quote a name
            instance = pydicom.dcmread(io.BytesIO(content))
            if max(instance.Rows, instance.Columns) > longest_side:
                raise UserError(f"{path} is over the limit of {longest_side} pixels a side")
            if int(instance.get("NumberOfFrames") or 1) > 1:
                raise UserError(f"{path} holds several frames; export it as a video")
            pixels, bits = instance.pixel_array, instance.BitsStored
            if instance.PhotometricInterpretation == "PALETTE COLOR":
                pixels = apply_color_lut(pixels, instance)
                bits = 8 * pixels.itemsize
    except UserError:
        raise
    except Exception as error:
        raise UserError(
            f"{path} is cut short, or is DICOM in a coding that cannot be read;"
            " export it again, uncompressed or as baseline JPEG"
        ) from error
    levels: Image = (pixels >> max(0, bits - 8)).astype(np.uint8)
    return cv2.cvtColor(levels, cv2.COLOR_GRAY2BGR if levels.ndim == 2 else cv2.COLOR_RGB2BGR)
