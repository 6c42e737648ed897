"""Lists a recipe's pictures in our terms, each with its group and fold."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from appliance.errors import UserError
from appliance.export.labelled_pictures import FOLDS, fold_of
from appliance.spreadsheet import read_table
from engines.data import boxed, classified, masked, yolo
from engines.data.example import Entry, Example
from engines.data.mask_files import LESION
from engines.data.recipe import DataSet, DataSource, Recipe
from engines.data.vocabulary import SPELLINGS, TAGS, plain

_READERS: dict[str, tuple[Callable[[Path], Iterator[Entry]], dict[str, str]]] = {
    "gastrohun": (classified.read_gastrohun, classified.GASTROHUN_NAMES),
    "hyperkvasir": (classified.read_hyperkvasir, classified.HYPERKVASIR_NAMES),
    "gastrovision": (classified.read_folders, classified.GASTROVISION_NAMES),
    "folders": (classified.read_folders, {}),
    "edd2020": (boxed.read_edd2020, boxed.EDD2020_NAMES),
    **dict.fromkeys(("voc", "cvat"), (boxed.read_xml, {})),
    **dict.fromkeys(("coco", "label-studio"), (boxed.read_json, {})),
    "yolo": (yolo.read_yolo, {}),
    "masks": (masked.read_masks, {}),
}
_ROBOFLOW_COPY = re.compile(r"(?:.*/)?(.*?)(?:_(?:jpe?g|png|bmp|tiff?|webp))?\.rf\.\w+.*", re.I)


def catalogue(recipe: Recipe, recipe_folder: Path, data_folder: Path) -> list[Example]:
    """Every real picture that the recipe names, fold 0 included."""
    examples = []
    for data in recipe.data:
        if data.layout in _READERS:
            examples += _list_set(recipe, data, recipe_folder, data_folder)
    return examples


def set_folder(data: DataSource, data_folder: Path) -> Path:
    root = data_folder / (data.name if data.path is None else data.path)
    if not root.is_dir():
        raise UserError(f"the data set {data.name} is not at {root}; give its folder with --data")
    return root


def list_entries(data: DataSource, data_folder: Path) -> dict[str, Entry]:
    """A set's pictures by their paths within it, each with its group and fold."""
    root = set_folder(data, data_folder)
    if data.layout not in _READERS:
        raise UserError(f"{data.name} is rendered, and has no files; choose another layout")
    entries: dict[str, Entry] = {}
    for entry in _READERS[data.layout][0](root):
        if entries.setdefault(_file_key(str(entry.file.relative_to(root))), entry) != entry:
            raise UserError(f"{entry.file} is labelled twice, and differently; keep one")
        _refuse_unnamed_colours(data, entry)
    if (root / "index.csv").exists():
        entries = dict(_indexed(entries, root / "index.csv"))
    if not entries:
        raise UserError(f"{root} has no pictures in the {data.layout} layout; check the recipe")
    folds: dict[str, int] = {}
    for name, entry in entries.items():
        group = _group(data, name, entry)
        fold = fold_of(group) if entry.fold is None else entry.fold
        if folds.setdefault(group, fold) != fold:
            raise UserError(f"{data.name} has the group {group} in two folds; keep it in one")
        entries[name] = replace(entry, group=f"{data.name}/{group}", fold=fold)
    return entries


def original_of(name: str) -> str:
    """Roboflow's augmented copies must stay with each other, whichever folder it put them in."""
    return _ROBOFLOW_COPY.sub(r"\1", name)


def _refuse_unnamed_colours(data: DataSource, entry: Entry) -> None:
    areas = {box.mask.area: box.mask.path for box in entry.annotations if box.mask}
    for area, mask in areas.items():
        if area != LESION and plain(area) not in map(plain, data.rename):
            raise UserError(
                f"{mask} has several values or colours ({', '.join(sorted(areas))}); "
                "name each in that set's `rename` in the recipe"
            )


def _list_set(
    recipe: Recipe, data: DataSet, recipe_folder: Path, data_folder: Path
) -> list[Example]:
    entries, names = list_entries(data, data_folder), _Names(recipe, data, _READERS[data.layout][1])
    model_tags = (
        _model_tags(entries, recipe_folder / data.model_labels) if data.model_labels else {}
    )
    examples = []
    for name, entry in entries.items():
        classes = names.of_classes(entry.classes)
        guessed = classes if entry.model_labelled else []
        words = [*data.tags, *([] if guessed else classes)]
        words += [word for tag in entry.tags for word in names.of_classes((tag,))]
        for pattern, more in data.tags_by_name.items():
            words += more.split() if _search(pattern, name) else []
        example = Example(
            data_set=data.name,
            source=entry.file,
            group=str(entry.group),
            fold=entry.fold,
            tags=names.tags(words),
            model_tags=names.tags([*guessed, *model_tags.get(name, [])]),
            annotations=tuple(
                replace(box, label=label)
                for box in entry.annotations
                for label in names.lesions(box.label)
            ),
            # A lesion that is named but not boxed is somewhere in the picture: none is ruled out.
            searched=frozenset(data.searched).difference(words, guessed),
            ratings=entry.ratings,
            rate_hz=None if entry.shuffled else data.rate_hz,
            untaught=data.untaught,
        )
        examples.append(example)
    return examples


class _Names:
    """Turns the makers' class names into ours, whatever their case and punctuation."""

    def __init__(self, recipe: Recipe, data: DataSet, usual: dict[str, str]) -> None:
        self._data_set, self._lesions = data.name, recipe.lesions
        ours = {name: name for name in (*TAGS, *recipe.lesions)}
        self._words = {
            plain(name): to.split() for name, to in (ours | SPELLINGS | usual | data.rename).items()
        }
        self._known = {*ours, *(word for words in usual.values() for word in words.split())}

    def of_classes(self, classes: tuple[str, ...]) -> list[str]:
        """Raters who tie leave either class open."""
        options = [self._translate(name) for name in classes]
        if len(options) > 1:
            return ["|".join(words[0] for words in options)]
        return options[0] if options else []

    def lesions(self, name: str) -> list[str]:
        return [word for word in self._translate(name) if word in self._lesions]

    def tags(self, words: list[str]) -> tuple[str, ...]:
        for word in words:
            if not set(word.split("|")) <= self._known:
                raise UserError(
                    f"{self._data_set} uses the unknown tag {word}; see docs/engines.md"
                )
        return tuple(word for word in words if word.split("|")[0] in TAGS)

    def _translate(self, name: str) -> list[str]:
        if plain(name) not in self._words:
            raise UserError(
                f"{self._data_set} has a class {name!r} that means nothing to us; "
                "add it to that set's `rename` in the recipe"
            )
        words = self._words[plain(name)]
        self.tags(words)
        return words


def _file_key(name: str) -> str:
    """The same for a path written on Windows or macOS."""
    return unicodedata.normalize("NFC", name.replace("\\", "/"))


def _listed(row: dict[str, str], entries: dict[str, Entry], table: Path) -> str:
    if (name := _file_key(row["file"])) not in entries:
        raise UserError(f"{table} lists {name!r}, which is missing or unlabelled; correct it")
    return name


def _indexed(entries: dict[str, Entry], index: Path) -> Iterator[tuple[str, Entry]]:
    for row in read_table(index, "file", "group", "fold"):
        name = _listed(row, entries, index)
        fold = row["fold"].removesuffix(".0")
        if fold not in map(str, range(FOLDS)) or not row["group"]:
            raise UserError(f"{index} must give {name} a group and a fold from 0 to 4; correct it")
        entry = replace(
            entries[name],
            group=row["group"],
            fold=int(fold),
            shuffled=row.get("order", "").lower() == "shuffled",
            model_labelled=row.get("labelled_by", "").lower() == "model",
        )
        yield name, entry


def _model_tags(entries: dict[str, Entry], table: Path) -> dict[str, list[str]]:
    rows = read_table(table, "file", "tags")
    return {_listed(row, entries, table): row["tags"].split() for row in rows}


def _group(data: DataSource, name: str, entry: Entry) -> str:
    if data.group_pattern is None:
        return original_of(entry.group or name)
    found = _search(data.group_pattern, name)
    if not found:
        raise UserError(f"the group_pattern of {data.name} does not match {name}; correct it")
    return found[found.lastindex or 0]


def _search(pattern: str, name: str) -> re.Match[str] | None:
    try:
        return re.search(pattern, name)
    except re.error as error:
        raise UserError(f"{pattern!r} is not a regular expression: {error}; correct it") from error
