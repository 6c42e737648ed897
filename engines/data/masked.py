"""The reader for sets that outline their lesions in masks."""

import re
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from appliance.capture.stills import still_size
from appliance.errors import UserError
from engines.data.example import Annotation, Entry
from engines.data.label_files import images_under, parsing, scale_to
from engines.data.mask_files import LEAST_SHARE, Mask, areas_in

_FOLDERS = {"images": "masks", "jpegimages": "segmentationclass"}


def read_masks(root: Path) -> Iterator[Entry]:
    """`images/` beside `masks/`, at any depth. Each blob of a mask is one lesion."""
    folders = {str(path).lower(): path for path in root.rglob("*") if path.is_dir()}
    for folder in sorted(path for path in folders.values() if path.name.lower() in _FOLDERS):
        beside = folder.with_name(_FOLDERS[folder.name.lower()])
        beside = folders.get(str(beside).lower(), beside)
        masks = {_key(mask, beside): mask for mask in images_under(beside)}
        for file in images_under(folder):
            if not (mask := masks.get(_key(file, folder))):
                raise UserError(f"{beside} has no mask for {file.name}; add one, black if need be")
            yield Entry(file, annotations=tuple(_blobs(mask, file)))


def is_mask(file: Path) -> bool:
    """By the names of its folders."""
    return any(name.lower() in (*_FOLDERS.values(), "segmentationobject") for name in file.parts)


def _key(file: Path, folder: Path) -> str:
    name = str(file.relative_to(folder).with_suffix("")).lower()
    return re.sub(r"[_-](mask|seg|segmentation|gt)$", "", name)


def _blobs(mask: Path, file: Path) -> Iterator[Annotation]:
    with parsing(mask, "a mask"):
        _, across, down = scale_to(file, still_size(mask))
    for name, marked in areas_in(mask).items():
        blobs = cv2.connectedComponentsWithStats(marked.astype(np.uint8))[2][1:].tolist()
        for x, y, width, height, pixels in blobs:
            if pixels > LEAST_SHARE * marked.size:
                box = x * across, y * down, (x + width) * across, (y + height) * down
                yield Annotation(name, box, Mask(mask, name))
