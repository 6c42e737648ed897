"""The unchecked frames and the pack's guesses, in the forms that CVAT and Label Studio import."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

from appliance.capture.stills import still_size
from appliance.export.labelled_pictures import PictureNote, note_in
from appliance.geometry import place
from engines.data.label_files import images_under
from engines.data.labelling_tools import UNCHECKED
from engines.data.vocabulary import FOLDERS


def write_tool_imports(folder: Path, lesions: Sequence[str]) -> None:
    notes = {file: note for file in images_under(folder) if (note := note_in(file))}
    labels = [{"name": name, "type": "tag", "attributes": []} for name in (UNCHECKED, *FOLDERS)]
    labels += [{"name": name, "type": "rectangle", "attributes": []} for name in lesions]
    tasks = [_studio_task(file, folder, note) for file, note in notes.items()]
    files = {
        "cvat-labels.txt": json.dumps(labels, indent=1),
        "cvat-guesses.xml": _cvat(notes, folder),
        "label-studio-template.txt": _studio_template(lesions),
        "label-studio-tasks.json": json.dumps(tasks, indent=1),
    }
    for name, text in files.items():
        (folder / name).write_text(text + "\n", encoding="utf-8")


def _cvat(notes: dict[Path, PictureNote], folder: Path) -> str:
    root = ElementTree.Element("annotations")
    ElementTree.SubElement(root, "version").text = "1.1"
    for number, (file, note) in enumerate(notes.items()):
        (width, height), name = still_size(file), file.relative_to(folder).as_posix()
        about = {"id": number, "name": name, "width": width, "height": height}
        image = ElementTree.SubElement(root, "image", {k: str(v) for k, v in about.items()})
        for tag in filter(None, (UNCHECKED, note.guess)):
            ElementTree.SubElement(image, "tag", label=tag, source="auto")
        for label, box in note.guessed_boxes:
            edges = zip(
                ("xtl", "ytl", "xbr", "ybr"), place(box, (0, 0, width, height)), strict=True
            )
            corners = {edge: f"{value:.1f}" for edge, value in edges}
            ElementTree.SubElement(image, "box", corners, label=label, source="auto", occluded="0")
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode")


def _studio_template(lesions: Sequence[str]) -> str:
    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Image", name="image", value="$image", zoom="true")
    for tag, name, item, values in (
        ("Choices", "site", "Choice", FOLDERS),
        ("RectangleLabels", "lesions", "Label", lesions),
    ):
        control = ElementTree.SubElement(view, tag, name=name, toName="image")
        for value in values:
            ElementTree.SubElement(control, item, value=value)
    ElementTree.indent(view)
    return ElementTree.tostring(view, "unicode")


def _studio_task(file: Path, folder: Path, note: PictureNote) -> dict[str, Any]:
    address = f"/data/local-files/?d={quote(file.relative_to(folder.parent).as_posix())}"
    results = [result | {"to_name": "image"} for result in _studio_results(file, note)]
    guesses = [{"model_version": "gastrowatch", "result": results}] if results else []
    return {"data": {"image": address}, "predictions": guesses}


def _studio_results(file: Path, note: PictureNote) -> Iterator[dict[str, Any]]:
    if note.guess:
        yield {"from_name": "site", "type": "choices", "value": {"choices": [note.guess]}}
    for label, (left, top, right, bottom) in note.guessed_boxes:
        width, height = still_size(file)
        shares = {"x": left, "y": top, "width": right - left, "height": bottom - top}
        value = {name: round(100 * share, 2) for name, share in shares.items()}
        yield {
            "from_name": "lesions", "type": "rectanglelabels", "original_width": width,
            "original_height": height, "image_rotation": 0,
            "value": value | {"rotation": 0, "rectanglelabels": [label]},
        }  # fmt: skip
