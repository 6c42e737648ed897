"""Readers for sets that box or outline their lesions."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import cv2
import yaml

from appliance.capture.stills import read_still
from appliance.errors import UserError
from appliance.geometry import Box, place, size_of
from appliance.spreadsheet import read_text
from engines.data.classified import images_under
from engines.data.example import Annotation, Entry

EDD2020_NAMES = {"BE": "barretts", **dict.fromkeys(("suspicious", "HGD", "cancer"), "neoplasia")}


def read_edd2020(root: Path) -> Iterator[Entry]:
    for file in images_under(root / "originalImages"):
        labels = root / "bbox" / f"{file.stem}.txt"
        with _parsing(labels, "x0 y0 x1 y1 class"):
            rows = [line.split() for line in read_text(labels).splitlines() if line.strip()]
            masks = [root / "masks" / f"{file.stem}_{row[4]}.tif" for row in rows]
            boxes = tuple(
                Annotation(row[4], _box(row[:4]), mask if mask.exists() else None)
                for row, mask in zip(rows, masks, strict=True)
            )
        yield Entry(file, annotations=boxes)


def read_voc(root: Path) -> Iterator[Entry]:
    images = _by_stem(images_under(root))
    for labels in sorted(root.rglob("[!.]*.xml")):
        with _parsing(labels, "Pascal VOC"):
            boxes = tuple(
                Annotation(
                    item.findtext("name", "").strip(),
                    _box(
                        [item.findtext(f"bndbox/{a}{b}", "") for b in ("min", "max") for a in "xy"]
                    ),
                )
                for item in ElementTree.parse(labels).iter("object")
            )
        file = _only(images[labels.stem], labels.stem, labels)
        yield Entry(
            file, annotations=boxes, group=labels.stem.removesuffix("_tb")
        )  # a flipped copy


def read_coco(root: Path) -> Iterator[Entry]:
    images = _by_stem(images_under(root))
    for labels in sorted(root.rglob("[!.]*.json")):
        with _parsing(labels, "COCO"):
            document = json.loads(read_text(labels))
            # Some exporters quote their numbers, and not all of them alike.
            names = {str(kind["id"]): str(kind["name"]) for kind in document["categories"]}
            listed = {str(image["id"]): str(image["file_name"]) for image in document["images"]}
            boxes = defaultdict(list)
            for item in document["annotations"]:
                if (number := str(item["image_id"])) not in listed:
                    raise ValueError(f"a box belongs to image {number}, which is not listed")
                x, y, width, height = map(float, item["bbox"])
                box = _box([x, y, x + width, y + height])
                boxes[number].append(Annotation(names[str(item["category_id"])], box))
        for number, name in listed.items():
            path = Path(name.replace("\\", "/"))
            beside = labels.parent / path
            file = beside if beside.is_file() else _only(images[path.stem], name, labels)
            yield Entry(file, annotations=tuple(boxes[number]))


def read_yolo(root: Path) -> Iterator[Entry]:
    """An image with no label file has no lesion, as YOLO has it."""
    described = next(iter(sorted(root.glob("*.yaml"))), root / "classes.txt")
    with _parsing(described, "a list of class names"):
        text = read_text(described)
        names = yaml.safe_load(text)["names"] if described.suffix == ".yaml" else text.splitlines()
    for file in images_under(root):
        parts = ["labels" if part == "images" else part for part in file.relative_to(root).parts]
        labels = root.joinpath(*parts).with_suffix(".txt")
        boxes = []
        if labels.exists():
            whole = (0, 0, *size_of(read_still(file)))
            with _parsing(labels, "class x y width height"):
                for kind, *numbers in filter(None, map(str.split, read_text(labels).splitlines())):
                    x, y, width, height = map(float, numbers)
                    if max(x, y, width, height) > 1.001:
                        raise ValueError("its numbers must be fractions of the image")
                    box = _box([x - width / 2, y - height / 2, x + width / 2, y + height / 2])
                    boxes.append(Annotation(names[int(kind)].strip(), place(box, whole)))
        yield Entry(file, annotations=tuple(boxes))


def read_masks(root: Path) -> Iterator[Entry]:
    """`images/` beside `masks/`, at any depth. Each blob of a mask is one `lesion`."""
    for folder in sorted(root.rglob("images")):
        masks = _by_stem(images_under(folder.with_name("masks")))
        for file in images_under(folder):
            mask = _only(masks[file.stem], f"the mask of {file.name}", folder)
            solid = (read_still(mask, cv2.IMREAD_GRAYSCALE) > 127).astype("uint8")  # may be JPEG
            blobs = cv2.connectedComponentsWithStats(solid)[2][1:].tolist()
            boxes = tuple(
                Annotation("lesion", (x, y, x + width, y + height), mask)
                for x, y, width, height, pixels in blobs
                if pixels > 0.0005 * solid.size
            )
            yield Entry(file, annotations=boxes)


def _box(edges: list[str] | list[float]) -> Box:
    left, top, right, bottom = map(float, edges)
    if not (left < right and top < bottom):
        raise ValueError(f"the box {left:g} {top:g} {right:g} {bottom:g} has no area")
    return left, top, right, bottom


def _by_stem(files: list[Path]) -> defaultdict[str, list[Path]]:
    found = defaultdict(list)
    for file in files:
        found[file.stem].append(file)
    return found


def _only(files: list[Path], name: str, wanted_by: Path) -> Path:
    if len(files) != 1:
        raise UserError(f"{wanted_by} needs one image for {name} and has {len(files)}; correct it")
    return files[0]


@contextmanager
def _parsing(path: Path, form: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, ElementTree.ParseError, yaml.YAMLError) as error:
        cause = " ".join(str(error).split()) + " is missing" * isinstance(error, KeyError)
        raise UserError(f"{path} does not read as {form} ({cause}); correct it") from error
