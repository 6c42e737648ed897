"""Runs a characterisation task on one picture: each class's chance, and where it was seen."""

from dataclasses import dataclass

import numpy as np

from appliance.geometry import Array, Box, Image, place, shrink, size_of
from appliance.inference.backend import CpuBackend
from appliance.inference.heads import INPUT, graph_input, softmax
from appliance.inference.manifest import Task, task_graph
from appliance.inference.pack import Pack, explaining_graph_errors

OUTPUTS = ("logits", "maps")
WHOLE_PICTURE: Box = (0, 0, 1, 1)
_SURROUNDINGS = 0.15  # of the box, on each side
_SMALLEST_CROP = 0.2  # of the picture


@dataclass(frozen=True)
class TaskReading:
    chances: dict[str, float]
    maps: dict[str, Array]
    """For each class, a map of its activation at each of the network's resolutions."""


class TaskNetwork:
    def __init__(self, classes: tuple[str, ...], temperature: float, graph: bytes) -> None:
        self._classes, self._temperature, self._backend = classes, temperature, CpuBackend(graph)

    def read(self, picture: Image, box: Box) -> TaskReading:
        """`picture` is masked and at full size, and `box` is the lesion or the whole picture."""
        side, classes = self._backend.shapes[INPUT][1], self._classes
        outputs = self._backend.run(picture=graph_input(shrink(crop(picture, box), (side, side))))
        chances = softmax(outputs["logits"][0] / self._temperature).tolist()
        return TaskReading(
            dict(zip(classes, chances, strict=True)),
            dict(zip(classes, outputs["maps"][0].swapaxes(0, 1), strict=True)),
        )


@dataclass(frozen=True)
class LoadedTask:
    """One of a pack's tasks, ready to run."""

    name: str
    task: Task
    network: TaskNetwork


def start_tasks(pack: Pack) -> list[LoadedTask]:
    started = []
    with explaining_graph_errors(pack):
        for name, task in pack.manifest.tasks.items():
            network = TaskNetwork(task.classes, task.temperature, pack.graphs[task_graph(name)])
            network.read(np.zeros((8, 8, 3), np.uint8), WHOLE_PICTURE)
            started.append(LoadedTask(name, task, network))
    return started


def crop(picture: Image, box: Box) -> Image:
    """The box with some of the mucosa around it, which a lesion is judged against."""
    edges = np.reshape(box, (2, 2))
    reach = np.maximum((edges[1] - edges[0]) * (0.5 + _SURROUNDINGS), _SMALLEST_CROP / 2)
    x0, y0, x1, y1 = np.concatenate([edges.mean(0) - reach, edges.mean(0) + reach]).clip(0, 1)
    left, top, right, bottom = map(round, place((x0, y0, x1, y1), (0, 0, *size_of(picture))))
    return picture[top:bottom, left:right]
