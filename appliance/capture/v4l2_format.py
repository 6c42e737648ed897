"""The colours and fields that a V4L2 driver reports, which FFmpeg does not pass on."""

import fcntl
import struct
from pathlib import Path

from appliance.settings.model import CaptureSettings

# From linux/videodev2.h, on 64-bit machines.
_GET_FORMAT = 0xC0D05604
_FORMAT = struct.Struct("I4x 12xI8xI8xII 156x")  # type; field, colorspace, ycbcr_enc, quantization
_VIDEO_CAPTURE = 1
_MATRIX_OF_ENCODING = {1: "bt601", 2: "bt709", 3: "bt601", 4: "bt709"}
_MATRIX_OF_SPACE = {1: "bt601", 3: "bt709", 5: "bt601", 6: "bt601", 7: "bt601", 8: "bt601"}
_RANGES = {1: "full", 2: "limited"}
_FIELDS = {4: "woven", 8: "woven", 9: "woven", 5: "stacked", 6: "stacked"}


def with_driver_format(settings: CaptureSettings) -> CaptureSettings:
    """Fill in each setting left on `auto`, where the driver knows."""
    query = _FORMAT.pack(_VIDEO_CAPTURE, 0, 0, 0, 0)
    with Path(settings.device).open("rb", buffering=0) as device:
        _, field, space, encoding, levels = _FORMAT.unpack(fcntl.ioctl(device, _GET_FORMAT, query))
    reported = {
        "colour_matrix": _MATRIX_OF_ENCODING.get(encoding) or _MATRIX_OF_SPACE.get(space),
        "colour_range": _RANGES.get(levels),
        "fields": _FIELDS.get(field),
    }
    known = {k: value for k, value in reported.items() if value and getattr(settings, k) == "auto"}
    return settings.model_copy(update=known)
