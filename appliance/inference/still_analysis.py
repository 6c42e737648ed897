"""Analyses one still at a time, with no exam and no earlier frames."""

from pathlib import Path
from typing import Any

from appliance.capture.frame import Frame
from appliance.capture.profile import load_profile
from appliance.capture.screen import Picture, Screen
from appliance.capture.stills import read_still
from appliance.capture.video import is_video
from appliance.errors import UserError
from appliance.exam.mean_answer import MeanAnswer
from appliance.exam.observation import Lesion
from appliance.inference.engine import Engine
from appliance.inference.frame_report import frame_report
from appliance.inference.pack import Pack
from appliance.inference.task_network import WHOLE_PICTURE, LoadedTask, start_tasks


class StillAnalyser:
    def __init__(self, pack: Pack, engine: Engine, profile: str, magnified: bool) -> None:
        self._engine, self._tasks, self._magnified = engine, start_tasks(pack), magnified
        self._pack = pack.title
        self._screen = Screen(load_profile(profile), engine.manifest.input_size)

    def analyse(self, path: Path) -> dict[str, Any]:
        """Its line of `analyse --json`."""
        if path.is_dir():
            raise UserError(f"{path} holds no stills; give JPEG, PNG or DICOM files")
        if is_video(path):
            raise UserError(
                f"{path} is a video; play it with `replay`, and --frames for each frame"
            )
        found = self._screen.read_still(Frame(0, 0.0, read_still(path), 0.0))
        seen, abilities = self._engine.observe(found, 0.0), self._engine.abilities
        picture = found if isinstance(found, Picture) else None
        shown = [lesion for lesion in seen.lesions if abilities.shows(lesion, seen)]
        region = abilities.region_of(seen)
        view = region, seen.light, self._magnified
        tasks = [loaded for loaded in self._tasks if loaded.task.applies.holds(*view)]
        return {
            "file": str(path),
            "pack": self._pack,
            **frame_report(picture, seen, region, shown),
            "characterisations": _characterise(tasks, picture, shown) if picture else [],
        }


def _characterise(
    tasks: list[LoadedTask], picture: Picture, shown: list[Lesion]
) -> list[dict[str, Any]]:
    """A finding's number is its place among the marked lesions."""
    if not tasks:
        return []
    results, pixels = [], picture.layout.cut(picture.frame.screen)
    for loaded in tasks:
        task = loaded.task
        about = [(n, x.box) for n, x in enumerate(shown, 1) if x.label in task.applies.lesions]
        for number, box in about if task.applies.lesions else [(0, WHOLE_PICTURE)]:
            mean = MeanAnswer().with_frame(loaded.network.read(pixels, box).chances)
            results.append(
                {"task": loaded.name, "grade": task.evidence.grade, "finding": number or None}
                | mean.summary(task.sure, task.evidence.classes_on)
            )
    return results
