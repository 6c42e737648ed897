"""A section of tissue in a file: a whole slide through OpenSlide, or a single field.

Only the tissue's own levels are read. A slide's label and macro images, which name the patient,
are never asked for. Pixels here are RGB, and positions are QuPath's: full-resolution pixels from
the corner of the scanned area.
"""

import math
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image

from appliance.errors import UserError
from appliance.geometry import Box, Image, Size

FIELD_SUFFIXES = (".png", ".jpg", ".jpeg")
FINEST_MPP, COARSEST_MPP = 0.05, 2.5
_NO_SCALE_MPP = 20  # what a printer's 72 to 1200 dots an inch come to
_LARGEST_FIELD = 50_000_000
_LARGEST_SIDE_UM = 150_000
_LARGEST_READ = 2048


@dataclass(frozen=True)
class Section:
    slide: Any
    """An OpenSlide, or a field that answers as one."""
    origin: tuple[int, int]
    size: Size
    mpp: tuple[float, float] | None
    """Microns a pixel, across and down. Only a field may lack them."""
    whole: bool

    def read(self, box: Box, size: Size) -> Image:
        """In pieces where no level is small enough, so that memory does not follow the slide."""
        left, top, right, bottom = box
        across, down = (right - left) / size[0], (bottom - top) / size[1]
        # A level's own factor is seldom a round number, so one a shade too coarse will do.
        level = self.slide.get_best_level_for_downsample(1.05 * min(across, down))
        factor = self.slide.level_downsamples[level]
        picture = np.empty((size[1], size[0], 3), np.uint8)
        step = max(1, int(_LARGEST_READ * factor / max(across, down)))
        columns, rows = (pairwise([*range(0, side, step), side]) for side in size)
        for (x0, x1), (y0, y1) in product(columns, rows):
            corner = self.origin[0] + left + x0 * across, self.origin[1] + top + y0 * down
            extent = (x1 - x0) * across / factor, (y1 - y0) * down / factor
            piece = self.slide.read_region(
                tuple(map(round, corner)), level, tuple(max(1, round(side)) for side in extent)
            )
            method = cv2.INTER_AREA if across > factor else cv2.INTER_LINEAR
            picture[y0:y1, x0:x1] = cv2.resize(
                _on_glass(np.asarray(piece)), (x1 - x0, y1 - y0), interpolation=method
            )
        return picture


@dataclass(frozen=True)
class _Field:
    """A slide of one level, which needs no OpenSlide."""

    picture: PIL.Image.Image
    level_downsamples = (1,)

    def get_best_level_for_downsample(self, _: float) -> int:
        return 0

    def read_region(self, corner: tuple[int, int], _: int, size: Size) -> PIL.Image.Image:
        return self.picture.crop((*corner, corner[0] + size[0], corner[1] + size[1]))


@contextmanager
def open_section(path: Path, mpp: float | None = None) -> Iterator[Section]:
    """`mpp` is for a file that states no scale. Damage found while reading is a UserError too."""
    try:
        file = _dicom_in(path) if path.is_dir() else path
        file.open("rb").close()
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; check the path") from error
    if file.suffix.lower() in FIELD_SUFFIXES:
        picture = _picture(file)
        scale = _checked((mpp, mpp), picture.size, path) if mpp else None
        yield Section(_Field(picture), (0, 0), picture.size, scale, whole=False)
        return
    try:
        import openslide
    except ImportError as error:
        raise UserError(
            f"{path} needs OpenSlide; install gastrowatch with its slides extra"
        ) from error
    try:
        with closing(openslide.OpenSlide(file)) as slide:
            yield _whole_slide(slide, path, mpp)
    except openslide.OpenSlideUnsupportedFormatError as error:
        raise UserError(
            f"{path} is cut short, or is not SVS, NDPI, tiled TIFF, DICOM, PNG or JPEG; "
            "export it again as one of those"
        ) from error
    except openslide.OpenSlideError as error:
        cause = str(error).removeprefix(f"Reading {file}: ")
        raise UserError(
            f"OpenSlide cannot read {path} ({cause}); copy it again, or export it with JPEG tiles"
        ) from error


def _whole_slide(slide: Any, path: Path, mpp: float | None) -> Section:
    def stated(name: str, usual: float) -> float:
        return float(slide.properties.get(f"openslide.{name}", usual))

    scale = stated("mpp-x", 0), stated("mpp-y", 0)
    if not all(0 < value < _NO_SCALE_MPP for value in scale):
        if not mpp:
            raise UserError(f"{path} states no scale; give its microns a pixel with --mpp")
        scale = mpp, mpp
    width, height = slide.dimensions
    origin = int(stated("bounds-x", 0)), int(stated("bounds-y", 0))
    size = int(stated("bounds-width", width)), int(stated("bounds-height", height))
    return Section(slide, origin, size, _checked(scale, size, path), whole=True)


def _checked(mpp: tuple[float, float], size: Size, path: Path) -> tuple[float, float]:
    if not all(FINEST_MPP <= value <= COARSEST_MPP for value in mpp):
        raise UserError(
            f"{path} has {mpp[0]:g} microns a pixel, outside {FINEST_MPP} to {COARSEST_MPP}; "
            "scan it at 10x or more"
        )
    if max(size[0] * mpp[0], size[1] * mpp[1]) > _LARGEST_SIDE_UM:
        raise UserError(f"{path} would be over 150 mm long, which no slide is; check its scale")
    return mpp


def _picture(path: Path) -> PIL.Image.Image:
    too_large = UserError(
        f"{path} has over {_LARGEST_FIELD // 10**6} million pixels; save it as a tiled TIFF"
    )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow's word on size would be a second line
            with PIL.Image.open(path, formats=("PNG", "JPEG")) as picture:
                if math.prod(picture.size) > _LARGEST_FIELD:
                    raise too_large
                return picture.convert("RGBA")
    except PIL.Image.DecompressionBombError as error:
        raise too_large from error
    except (OSError, SyntaxError, ValueError) as error:
        raise UserError(f"{path} is empty, cut short or not an image; copy it again") from error


def _dicom_in(folder: Path) -> Path:
    """A DICOM slide is a folder of files, and OpenSlide finds the rest from any one of them."""
    import pydicom
    from pydicom.misc import is_dicom

    series = {}
    for file in sorted(folder.iterdir()):
        if file.is_file() and is_dicom(file):
            try:
                header = pydicom.dcmread(file, specific_tags=["SeriesInstanceUID"])
            except Exception as error:  # a cut file fails in many ways
                raise UserError(f"{file} is damaged; copy it again") from error
            if name := header.get("SeriesInstanceUID"):
                series[name] = file
    if len(series) != 1:
        raise UserError(f"{folder} is a folder with {len(series)} DICOM slides; name each file")
    return series.popitem()[1]


def _on_glass(pixels: Image) -> Image:
    """What was not scanned is transparent, and would otherwise read as black."""
    rgb = cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
    rgb[pixels[..., 3] < 128] = 255
    return rgb
