"""Reads the folder that a unit has labelled. Every picture in it is accounted for."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from appliance.clinical.anatomy import LESION_LABELS
from appliance.errors import UserError
from appliance.export.labelled_pictures import PictureNote, fold_of, note_in
from engines.data import boxed, masked, yolo
from engines.data.catalogue import original_of
from engines.data.example import Annotation, Entry, Example
from engines.data.label_files import files_under, images_under
from engines.data.labelling_tools import UNCHECKED
from engines.data.vocabulary import CLASSES, FOLDERS, SPELLINGS, TAGS, allowed, plain

KNOWN, UNKNOWN = "unit", "unit, patients unknown"
"""The names of the two sets that its pictures fall into."""
MOST_PICTURES = 20_000
_HOLDS_CLASSES = "sites"  # as `data-set` writes it
_NOT_TAUGHT = {"poor", "outside"}  # presence and clarity are frozen
LESIONS = (*LESION_LABELS, "early-gastric-cancer")


@dataclass
class Labelled:
    examples: list[Example] = field(default_factory=list)
    may_grade: set[Path] = field(default_factory=set)
    """Pictures that the pack had no part in choosing or labelling."""
    simulated: bool = False
    unchecked: int = 0
    unnamed: int = 0
    """Pictures whose names give no patient."""


def read_labelled(root: Path, lesions: Sequence[str], rename: Mapping[str, str]) -> Labelled:
    if not root.is_dir():
        raise UserError(f"there is no folder at {root}; give the folder of labelled pictures")
    files = [file for file in images_under(root) if not masked.is_mask(file.relative_to(root))]
    if len(files) > MOST_PICTURES:
        raise UserError(f"{root} has over {MOST_PICTURES} pictures; give fewer")
    _refuse_unread_files(root)
    names, found = _Names((*lesions, *LESIONS), rename), Labelled()
    entries = defaultdict[Path, list[Entry]](list)
    for entry in _entries(root):
        entries[entry.file].append(entry)
    for file in files:
        note, folder = note_in(file), _class_folder(file, root, bool(entries[file]))
        harvested = UNCHECKED in file.relative_to(root).parts
        if harvested or (note and note.guess):
            _refuse_unconfirmed(file, entries[file], harvested)
        if not (folder or entries[file]):
            if not (harvested or note):
                raise UserError(f"{file} has no label; put it in the folder of its class")
            found.unchecked += 1
            continue
        example = _example(file, root, note, folder, entries[file], names)
        if _NOT_TAUGHT.intersection(example.tags):
            continue
        found.examples.append(example)
        found.simulated |= bool(note and note.simulated)
        found.unnamed += not note and example.data_set == UNKNOWN
        if note.blind if note else example.data_set == KNOWN:
            found.may_grade.add(file)
    if not found.examples:
        waiting = f", and {found.unchecked} are still unchecked" * bool(found.unchecked)
        raise UserError(
            f"{root} has no labelled picture{waiting}; move each into the folder of its class"
        )
    return found


def _refuse_unread_files(root: Path) -> None:
    for file in files_under(root, ".zip", ".heic", ".dcm", ".gif"):
        remedy = "unzip it, and remove it" if file.suffix.lower() == ".zip" else "save it as a JPEG"
        raise UserError(f"{file} cannot be read as it is; {remedy}")


def _entries(root: Path) -> Iterator[Entry]:
    """Boxes and tags, in whichever forms are there."""
    sets = [boxed.read_xml(root), boxed.read_json(root)]
    sets += [masked.read_masks(masks.parent) for masks in sorted(root.rglob("[Mm]asks"))]
    if classes := yolo.class_list(root):
        home = classes.parent.parent if classes.parent.name.lower() == "labels" else classes.parent
        sets.append(yolo.read_yolo(home))
    elif any(map(yolo.has_labels, files_under(root, ".txt"))):
        sets.append(yolo.read_yolo(root))  # which asks for the classes' names
    for own in map(list, sets):
        labels = frozenset(box.label for entry in own for box in entry.annotations)
        yield from (entry if entry.checked else replace(entry, searched=labels) for entry in own)


def _class_folder(file: Path, root: Path, is_listed: bool) -> str | None:
    folders = [name for name in file.relative_to(root).parts[:-1] if name != _HOLDS_CLASSES]
    if not folders or UNCHECKED in folders:
        return None
    words = map(plain, folders[0].split("+"))
    is_class = all(word in map(plain, (*TAGS, *SPELLINGS)) for word in words)
    return folders[0] if is_class or not (is_listed or "images" in folders) else None


def _refuse_unconfirmed(file: Path, entries: Sequence[Entry], harvested: bool) -> None:
    if any(not entry.checked for entry in entries if harvested or entry.annotations):
        raise UserError(
            f"{file} came with the pack's guesses, and its labels do not show that a person "
            'checked them; export as "CVAT for images", or as JSON from Label Studio'
        )


class _Names:
    def __init__(self, lesions: Sequence[str], rename: Mapping[str, str]) -> None:
        self._lesions = lesions
        ours = {name: name for name in (*TAGS, *lesions)} | SPELLINGS
        self._words = {plain(name): word for name, word in ours.items()}
        for theirs, word in rename.items():
            if word and plain(word) not in self._words:
                raise UserError(f"--rename knows no class {word}; see docs/own-recordings.md")
            self._words[plain(theirs)] = word and self._words[plain(word)]

    def tag(self, name: str, file: Path) -> str:
        """`a+b` is a picture that may be either."""
        words = [self._word(part, file, FOLDERS) for part in name.split("+")]
        if lesion := next((word for word in words if word in self._lesions), None):
            raise UserError(
                f"{file} is labelled {lesion} with no box; draw one round each {lesion}"
            )
        return "|".join(filter(None, words))

    def lesion(self, name: str, file: Path) -> str:
        if (word := self._word(name, file, LESIONS)) and word not in self._lesions:
            raise UserError(f"{file} has a box of {name}, which is no lesion; make that a tag")
        return word

    def _word(self, name: str, file: Path, usual: Sequence[str]) -> str:
        if plain(name) not in self._words:
            raise UserError(
                f"{file} has the class {name!r}, which is none of {', '.join(usual)}; "
                f"correct it, or add --rename '{name}=CLASS'"
            )
        return self._words[plain(name)]


def _example(
    file: Path,
    root: Path,
    note: PictureNote | None,
    folder: str | None,
    entries: Sequence[Entry],
    names: _Names,
) -> Example:
    said = [*filter(None, [folder]), *(tag for entry in entries for tag in entry.tags)]
    tags = tuple(dict.fromkeys(filter(None, (names.tag(name, file) for name in said))))
    if not _NOT_TAUGHT.intersection(tags) and not allowed("site", tags):
        raise UserError(f"{file} is labelled both {' and '.join(tags)}; keep one")
    drawn = {entry.annotations for entry in entries if entry.searched}
    if len(drawn) > 1:
        raise UserError(f"{file} has boxes in two exports, which differ; remove the older")
    boxes: list[Annotation] = [
        replace(box, label=label)
        for box in next(iter(drawn), ())
        if (label := names.lesion(box.label, file))
    ]
    searched = {names.lesion(label, file) for entry in entries for label in entry.searched} - {""}
    patient, known = (note.patient, note.known_patient) if note else _patient(file, root, folder)
    data_set = KNOWN if known else UNKNOWN
    return Example(
        data_set, file, patient, fold_of(patient), tags, (), tuple(boxes), frozenset(searched)
    )


def _patient(file: Path, root: Path, folder: str | None) -> tuple[str, bool]:
    """CLASS/PATIENT_ANY.jpg, or CLASS/PATIENT/ANY.jpg."""
    folders = file.relative_to(root).parts[:-1]
    if folder and (within := folders[folders.index(folder) + 1 :]):
        return within[0].casefold(), True
    patient, mark, _ = original_of(file.stem).partition("_")
    return patient.casefold(), bool(mark)


def teaches_sites(example: Example) -> bool:
    return len(example.allowed("site")) < len(CLASSES["site"])
