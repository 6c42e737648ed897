"""Reads what CVAT and Label Studio export. A picture that nobody has checked is left out."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import numpy as np

from appliance.capture.stills import still_size
from appliance.geometry import Box, place
from engines.data.example import Annotation, Entry
from engines.data.label_files import Pictures, box_around, box_of, fitted

UNCHECKED = "unchecked"
"""The folder of harvested frames, and the tag that a person takes off each in CVAT."""


def cvat_entries(document: Element, labels: Path, pictures: Pictures) -> list[Entry]:
    return _as_one_export(_cvat_entries(document, labels, pictures))


def label_studio_entries(tasks: Any, labels: Path, pictures: Pictures) -> list[Entry]:
    return _as_one_export(_studio_entries(tasks, labels, pictures))


def _as_one_export(entries: Iterable[Entry]) -> list[Entry]:
    entries = list(entries)
    searched = frozenset(box.label for entry in entries for box in entry.annotations)
    return [replace(entry, checked=True, searched=searched) for entry in entries]


def _cvat_entries(document: Element, labels: Path, pictures: Pictures) -> Iterator[Entry]:
    if document.find("track") is not None:
        raise ValueError('it is of a video; export it as "CVAT for images"')
    for image in document.iter("image"):
        tags = tuple(tag.attrib["label"] for tag in image.iter("tag"))
        if UNCHECKED not in tags:
            file = pictures.meant_by(labels, image.attrib["name"], image.get("subset", ""))
            size = [float(image.get(side, 0)) for side in ("width", "height")]
            boxes = tuple(
                Annotation(shape.attrib["label"], fitted(_cvat_box(shape), file, size))
                for shape in image
                if shape.tag != "tag"
            )
            yield Entry(file, annotations=boxes, tags=tags)


def _cvat_box(shape: Element) -> Box:
    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    if shape.tag == "polygon":
        return box_around(list(map(float, re.split("[,;]", shape.attrib["points"]))))
    if shape.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        return box_of([left, top, left + width, top + height])
    angle = math.radians(float(shape.get("rotation", 0)))
    turn = np.abs([[math.cos(angle), math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    if shape.tag == "ellipse":
        centre, reach = np.array(numbers("cx", "cy")), np.hypot(*(turn * numbers("rx", "ry")).T)
    elif shape.tag == "box":
        corners = np.reshape(numbers("xtl", "ytl", "xbr", "ybr"), (2, 2))
        centre, reach = corners.mean(0), turn @ (corners[1] - corners[0]) / 2
    else:
        raise ValueError(f"a <{shape.tag}> marks no area")
    return box_of([*(centre - reach), *(centre + reach)])


def _studio_entries(tasks: Any, labels: Path, pictures: Pictures) -> Iterator[Entry]:
    """Only what was submitted counts. Predictions are guesses."""
    for task in tasks:
        (address,) = [task["data"]["image"]] if "image" in task["data"] else task["data"].values()
        submitted = [said for said in task.get("annotations", ()) if not said.get("was_cancelled")]
        if not submitted:
            continue
        name = unquote(address).rpartition("?d=")[2]
        name = re.sub(r"^/data/upload/\d+/[0-9a-f]{8}-", "", name)  # an upload is renamed
        file, results = pictures.meant_by(labels, name), submitted[-1]["result"]
        tags = tuple(
            tag for r in results if r["type"] == "choices" for tag in r["value"]["choices"]
        )
        boxes = tuple(
            Annotation(label, place(_studio_box(result), (0, 0, *still_size(file))))
            for result in results
            if result["type"] != "choices"
            for label in result["value"][result["type"]]
        )
        yield Entry(file, annotations=boxes, tags=tags)


def _studio_box(result: Any) -> Box:
    value = result["value"]
    if result["type"] == "polygonlabels":
        return box_around([number / 100 for point in value["points"] for number in point])
    if result["type"] != "rectanglelabels" or value.get("rotation"):
        raise ValueError("only upright rectangles and polygons are read")
    x, y, width, height = (value[key] / 100 for key in ("x", "y", "width", "height"))
    return box_of([x, y, x + width, y + height])
