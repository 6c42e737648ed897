"""A task's pictures: whole stills from class folders, or lesions cut out by their boxes."""

from dataclasses import dataclass
from pathlib import Path

from appliance.errors import UserError
from appliance.geometry import Box, Image
from appliance.inference.task_network import WHOLE_PICTURE
from engines.data.catalogue import list_entries
from engines.data.example import open_picture
from engines.data.prepare import in_fractions
from engines.data.recipe import DataSource
from engines.data.vocabulary import plain
from engines.tasks.recipe import TaskRecipe


@dataclass(frozen=True)
class Sample:
    data: DataSource
    file: Path
    box: Box | None
    """In the file's pixels."""
    label: str
    group: str
    fold: int | None

    def open(self) -> tuple[Image, Box]:
        """As the appliance would give it to the task."""
        screen, layout = open_picture(self.file)
        return layout.cut(screen), in_fractions(self.box, layout) if self.box else WHOLE_PICTURE


def list_samples(recipe: TaskRecipe, data_folder: Path) -> list[Sample]:
    samples = []
    for data in recipe.data:
        names = {
            plain(a): b for a, b in [*zip(*[recipe.classes] * 2, strict=True), *data.rename.items()]
        }
        for path, entry in list_entries(data, data_folder).items():
            labelled: list[tuple[str, Box | None]] = [(a.label, a.box) for a in entry.annotations]
            labelled += [(name, None) for name in entry.classes]
            if not labelled and data.layout == "folders":
                raise UserError(f"{data.name} has {path} outside any class folder; move it")
            for name, box in labelled:
                if plain(name) not in names:
                    raise UserError(
                        f"{data.name} has a class {name!r} that is not among "
                        f"{', '.join(recipe.classes)}; add it to that set's `rename`"
                    )
                if label := names[plain(name)]:
                    samples.append(
                        Sample(data, entry.file, box, label, str(entry.group), entry.fold)
                    )
    return samples
