"""The reader for YOLO's boxes and outlines."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import yaml

from appliance.capture.stills import still_size
from appliance.errors import UserError
from appliance.geometry import place
from appliance.spreadsheet import read_text
from engines.data.example import Annotation, Entry
from engines.data.label_files import (
    Pictures,
    box_around,
    box_of,
    files_under,
    images_under,
    parsing,
)

_LABEL_LINE = re.compile(r"^\s*-?[\d.]+([\s,]+-?[\d.eE+-]+){4}", re.MULTILINE)


def read_yolo(root: Path) -> Iterator[Entry]:
    """A picture with no label file has no lesion, as YOLO has it. So every label must find one."""
    files, names = images_under(root), _class_names(root)
    pictures, boxes = Pictures(files), dict[Path, tuple[Annotation, ...]]()
    for labels in files_under(root, ".txt"):
        if has_labels(labels) or pictures.all_named(labels.name):
            file = pictures.meant_by(labels, str(labels))
            with parsing(labels, "YOLO labels"):
                rows = filter(None, map(str.split, read_text(labels).splitlines()))
                found = tuple(_annotation(row, names, file) for row in rows)
            if boxes.setdefault(file, found) != found:
                raise UserError(f"{file} has two label files that differ, as {labels}; keep one")
    if files and not boxes:
        raise UserError(f"{root} has no YOLO label file for any picture; add them, or correct it")
    for other in files_under(root, ".xml", ".json"):
        if any(file not in boxes for file in pictures.all_named(other.name)):
            raise UserError(f"{other} holds labels that are not YOLO's; export them all one way")
    return (Entry(file, annotations=boxes.get(file, ())) for file in files)


def has_labels(path: Path) -> bool:
    return bool(_LABEL_LINE.search(read_text(path)))


def class_list(root: Path) -> Path | None:
    """Ultralytics', Darknet's and CVAT's, or LabelImg's and Label Studio's."""
    described = [p for p in files_under(root, ".yaml", ".yml") if "names" in read_text(p)]
    listed = [path for path in files_under(root, ".txt") if path.stem.lower() == "classes"]
    return next(iter([*described, *files_under(root, ".names"), *listed]), None)


def _class_names(root: Path) -> Mapping[int, str]:
    if not (path := class_list(root)):
        raise UserError(f"{root} names no YOLO classes; add data.yaml, obj.names or classes.txt")
    with parsing(path, "a list of class names", yaml.YAMLError):
        if path.suffix.lower() in (".txt", ".names"):
            return dict(enumerate(map(str.strip, read_text(path).splitlines())))
        described = yaml.safe_load(read_text(path))
        if "kpt_shape" in described:
            raise ValueError("it is of key points, and not of boxes")
        names = described["names"]
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(number): str(name) for number, name in pairs}


def _annotation(row: list[str], names: Mapping[int, str], file: Path) -> Annotation:
    kind, *numbers = map(float, row)
    if kind not in names:
        raise ValueError(f"class {row[0]} has no name")
    if len(numbers) == 4:
        x, y, width, height = numbers
        box = box_of([x - width / 2, y - height / 2, x + width / 2, y + height / 2])
    elif len(numbers) >= 6:
        box = box_around(numbers)
    else:
        raise ValueError("a line is neither a box nor an outline; one with a score is a guess")
    if not -0.001 <= min(numbers) <= max(numbers) <= 1.001:
        raise ValueError("its numbers must be fractions of the image")
    return Annotation(names[int(kind)], place(box, (0, 0, *still_size(file))))
