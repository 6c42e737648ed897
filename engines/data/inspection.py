"""What each of a recipe's sets holds, before any training."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from appliance.capture.stills import read_still
from appliance.geometry import Image, shrink, size_of
from engines.data.example import REPORTING_FOLD, Example
from engines.data.near_duplicates import near_duplicates

_FEW_PICTURES, _FEW_GROUPS = 50, 20
_TILE, _CAPTION, _ACROSS, _ROWS = 200, 32, 8, 5
_INK, _BOX_INK = (235, 235, 235), (60, 255, 120)


def inspect(examples: Sequence[Example], sheets: Path) -> dict[str, Any]:
    """Draws a contact sheet of each set into `sheets`."""
    pairs = ((examples[a], examples[b]) for a, b in near_duplicates(examples))
    leaks = [(a, b) for a, b in pairs if a.fold != b.fold]
    sets = []
    for name in dict.fromkeys(example.data_set for example in examples):
        own = [example for example in examples if example.data_set == name]
        sheets.mkdir(parents=True, exist_ok=True)
        sheet = sheets / (re.sub(r"\W+", "-", name) + ".jpg")
        sheet.write_bytes(cv2.imencode(".jpg", _contact_sheet(own))[1].tobytes())
        repeats = sum(name in (a.data_set, b.data_set) for a, b in leaks)
        sets.append(_counts(name, own, repeats) | {"sheet": str(sheet)})
    duplicates = [
        {"files": [str(a.source), str(b.source)], "folds": [a.fold, b.fold]} for a, b in leaks
    ]
    return {"sets": sets, "near_duplicates": duplicates}


def _counts(name: str, own: Sequence[Example], repeats: int) -> dict[str, Any]:
    boxes = Counter(box.label for example in own for box in example.annotations)
    groups = {example.group: example.fold for example in own}
    held_out = sum(fold == REPORTING_FOLD for fold in groups.values())
    warnings = {
        f"only {len(own)} pictures": len(own) < _FEW_PICTURES,
        f"{held_out} groups are held out, and a grade needs {_FEW_GROUPS}": held_out < _FEW_GROUPS,
        "each picture is its own group, so a patient may be in two folds": len(groups)
        == len(own)
        > 1,
        f"{repeats} pairs of near-duplicates lie across folds": repeats,
    }
    return {
        "name": name,
        "pictures": len(own),
        "boxes": boxes.total(),
        "groups": len(groups),
        "held_out_groups": held_out,
        "without_boxes": sum(bool(e.searched) and not e.annotations for e in own),
        "classes": dict(Counter(tag for example in own for tag in example.tags).most_common()),
        "lesions": dict(boxes.most_common()),
        "near_duplicates": repeats,
        "warnings": [words for words, holds in warnings.items() if holds],
    }


def _contact_sheet(examples: Sequence[Example]) -> Image:
    """Each kind of picture takes its turn, so that a rare one shows too."""
    turns, order = Counter[object](), []
    for index in np.random.default_rng(0).permutation(len(examples)).tolist():
        kind = examples[index].tags, frozenset(box.label for box in examples[index].annotations)
        turns[kind] += 1
        order.append((turns[kind], index))
    tiles = [_tile(examples[index]) for _, index in sorted(order)[: _ACROSS * _ROWS]]
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % _ACROSS)
    return np.vstack([np.hstack(tiles[at : at + _ACROSS]) for at in range(0, len(tiles), _ACROSS)])


def _tile(example: Example) -> Image:
    assert isinstance(example.source, Path)
    screen, tile = read_still(example.source), np.zeros((_TILE + _CAPTION, _TILE, 3), np.uint8)
    scale = (_TILE - 4) / max(size_of(screen))
    width, height = (max(1, round(side * scale)) for side in size_of(screen))
    tile[:height, :width] = shrink(screen, (width, height))

    def write(words: str, x: int, y: int, ink: tuple[int, int, int] = _INK) -> None:
        cv2.putText(tile, words, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.4, ink, 1, cv2.LINE_AA)

    for box in example.annotations:
        left, top, right, bottom = (round(edge * scale) for edge in box.box)
        cv2.rectangle(tile, (left, top), (right, bottom), _BOX_INK, 2)
        write(box.label, left + 2, max(10, top - 3), _BOX_INK)
    write(" ".join(example.tags[::-1])[:30], 2, _TILE + 8)
    write(example.source.name[-28:], 2, _TILE + 22)
    return tile
