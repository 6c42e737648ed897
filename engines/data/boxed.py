"""Readers for boxes in pixels: EDD2020, Pascal VOC and COCO."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from appliance.errors import UserError
from appliance.geometry import Box
from appliance.spreadsheet import read_text
from engines.data.example import Annotation, Entry
from engines.data.label_files import (
    Pictures,
    box_around,
    box_of,
    files_under,
    fitted,
    images_under,
    parsing,
)
from engines.data.labelling_tools import cvat_entries, label_studio_entries
from engines.data.mask_files import Mask, areas_in
from engines.data.masked import is_mask

EDD2020_NAMES = {"BE": "barretts", **dict.fromkeys(("suspicious", "HGD", "cancer"), "neoplasia")}


def read_edd2020(root: Path) -> Iterator[Entry]:
    for file in images_under(root / "originalImages"):
        labels = root / "bbox" / f"{file.stem}.txt"
        with parsing(labels, "x0 y0 x1 y1 class"):
            rows = [line.split() for line in read_text(labels).splitlines() if line.strip()]
            masks = [root / "masks" / f"{file.stem}_{row[4]}.tif" for row in rows]
            boxes = tuple(
                Annotation(row[4], box_of(row[:4]), Mask(mask) if mask.exists() else None)
                for row, mask in zip(rows, masks, strict=True)
            )
        yield Entry(file, annotations=boxes)


def read_xml(root: Path) -> Iterator[Entry]:
    """Pascal VOC's, or CVAT's own."""
    files = images_under(root)
    masks = {file for file in files if is_mask(file.relative_to(root))}
    pictures, outlines = Pictures([f for f in files if f not in masks]), Pictures(sorted(masks))
    for labels in files_under(root, ".xml"):
        with parsing(labels, "Pascal VOC or CVAT"):
            document = ElementTree.parse(labels).getroot()
            if document.tag == "annotations":
                yield from cvat_entries(document, labels, pictures)
            else:
                yield _voc_entry(document, labels, pictures, outlines)


def _voc_entry(
    document: ElementTree.Element, labels: Path, pictures: Pictures, outlines: Pictures
) -> Entry:
    if document.tag != "annotation":
        raise ValueError(f"it begins with <{document.tag}>")
    file = pictures.meant_by(labels, str(labels))
    size = [float(document.findtext(f"size/{side}") or 0) for side in ("width", "height")]
    edges = [f"bndbox/{axis}{end}" for end in ("min", "max") for axis in "xy"]
    boxes = tuple(
        Annotation(
            item.findtext("name", "").strip(),
            fitted(box_of([item.findtext(edge, "") for edge in edges]), file, size),
        )
        for item in document.iter("object")
    )
    if not boxes and (drawn := [m for m in outlines.all_named(labels.name) if areas_in(m)]):
        raise UserError(f"{labels} has no box for what {drawn[0]} outlines; use the masks layout")
    return Entry(file, annotations=boxes, group=labels.stem.removesuffix("_tb"))  # a flipped copy


def read_json(root: Path) -> Iterator[Entry]:
    """COCO's, or Label Studio's own."""
    pictures = Pictures(images_under(root))
    for labels in files_under(root, ".json"):
        with parsing(labels, "COCO or Label Studio"):
            document = json.loads(read_text(labels))
            read = label_studio_entries if isinstance(document, list) else _coco_entries
            yield from read(document, labels, pictures)


def _coco_entries(document: Any, labels: Path, pictures: Pictures) -> Iterator[Entry]:
    # Some exporters quote their numbers, and not all of them alike.
    names = {str(kind["id"]): str(kind["name"]) for kind in document["categories"]}
    listed = {str(image["id"]): image for image in document["images"]}
    if len(listed) < len(document["images"]):
        raise ValueError("two images have the same id")
    items = defaultdict(list)
    for item in document["annotations"]:
        if (number := str(item["image_id"])) not in listed:
            raise ValueError(f"a box belongs to image {number}, which is not listed")
        items[number].append(item)
    for number, image in listed.items():
        file = pictures.meant_by(labels, str(image["file_name"]), labels.stem.partition("_")[2])
        size = [float(image.get(side) or 0) for side in ("width", "height")]
        boxes = tuple(
            Annotation(names[str(item["category_id"])], fitted(_coco_box(item), file, size))
            for item in items[number]
        )
        yield Entry(file, annotations=boxes)


def _coco_box(item: Any) -> Box:
    if not item.get("bbox") and isinstance(item.get("segmentation"), list):
        return box_around([float(n) for outline in item["segmentation"] for n in outline])
    x, y, width, height = map(float, item["bbox"])
    return box_of([x, y, x + width, y + height])
