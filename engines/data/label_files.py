"""What every reader of boxes needs: the picture that a label means, and boxes that fit it."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from appliance.capture.stills import is_image, still_size
from appliance.errors import UserError
from appliance.geometry import Box, Size

_OVERHANG = 0.05  # tools let a box run a little past the edge
_BAD_LABELS = ValueError, LookupError, TypeError, AttributeError, ElementTree.ParseError


def images_under(root: Path) -> list[Path]:
    return sorted(path for path in root.rglob("*") if is_image(path))


def files_under(root: Path, *suffixes: str) -> list[Path]:
    return sorted(p for p in root.rglob("[!.]*") if p.suffix.lower() in suffixes and p.is_file())


class Pictures:
    """Exports name a picture from some folder or other, and frames of two videos share names."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._by_stem = defaultdict[str, list[Path]](list)
        for file in files:
            self._by_stem[_folded(file.stem)].append(file)

    def all_named(self, name: str) -> list[Path]:
        return self._by_stem.get(_folded(PurePosixPath(name.replace("\\", "/")).stem), [])

    def meant_by(self, labels: Path, name: str, subset: str = "") -> Path:
        """The one whose folders best agree with `name`, then the subset, then `labels`."""
        path = PurePosixPath(name.replace("\\", "/"))
        given, near = [*map(_folded, path.parts[-2::-1])], {*map(_folded, labels.parts[:-1])}

        def likeness(file: Path) -> tuple[int, bool, int, bool]:
            folders = [*map(_folded, file.parts[-2::-1])]
            alike = [a == b for a, b in zip(folders, given, strict=False)]
            return (
                [*alike, False].index(False),
                _folded(subset) in folders,
                len(near.intersection(folders)),
                file.suffix == path.suffix,
            )

        found = self.all_named(name)
        best = max(map(likeness, found), default=None)
        if len(found := [file for file in found if likeness(file) == best]) != 1:
            raise UserError(f"{labels} needs one image for {name} and has {len(found)}; correct it")
        return found[0]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def box_of(edges: Sequence[str] | Sequence[float]) -> Box:
    left, top, right, bottom = map(float, edges)
    if not (left < right and top < bottom):
        raise ValueError(f"the box {left:g} {top:g} {right:g} {bottom:g} has no area")
    return left, top, right, bottom


def box_around(points: Sequence[float]) -> Box:
    """Of an outline's x, y, x, y and so on."""
    across, down = points[::2], points[1::2]
    if len(across) != len(down):
        raise ValueError("an outline has an odd count of numbers")
    return box_of([min(across), min(down), max(across), max(down)])


def scale_to(file: Path, labelled_at: Sequence[float]) -> tuple[Size, float, float]:
    """The picture's size, and how far it was scaled since. A size of 0 was not stated."""
    width, height = still_size(file)
    across, down = labelled_at if all(labelled_at) else (width, height)
    if abs(across / down * height - width) > max(2, 0.01 * width):
        raise ValueError(
            f"it is for a size of {across:g}x{down:g}, and {file.name} is {width}x{height}, "
            "which is another shape"
        )
    return (width, height), width / across, height / down


def fitted(box: Box, file: Path, labelled_at: Sequence[float] = (0, 0)) -> Box:
    """In the file's own pixels."""
    (width, height), across, down = scale_to(file, labelled_at)
    left, top, right, bottom = box[0] * across, box[1] * down, box[2] * across, box[3] * down
    if (
        max(-left, right - width) > _OVERHANG * width
        or max(-top, bottom - height) > _OVERHANG * height
    ):
        raise ValueError(f"a box lies outside {file.name}, whose size is {width}x{height}")
    if max(right, bottom) <= 1.001:
        raise ValueError("its boxes are fractions of the picture, and must be pixels")
    return left, top, right, bottom


@contextmanager
def parsing(path: Path, form: str, *more: type[Exception]) -> Iterator[None]:
    expected: tuple[type[Exception], ...] = (*_BAD_LABELS, *more)
    try:
        yield
    except expected as error:
        cause = " ".join(str(error).split()) + " is missing" * isinstance(error, KeyError)
        raise UserError(f"{path} does not read as {form} ({cause}); correct it") from error
