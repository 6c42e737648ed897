"""One task's run. Each fold's network is kept in the run's folder, so a stopped run carries on."""

import shutil
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from scipy.special import softmax

from appliance.errors import UserError
from appliance.export.labelled_pictures import FOLDS
from appliance.files import sha256
from appliance.geometry import Array
from appliance.inference.heads import INPUT
from appliance.inference.manifest import Credit, Task, task_graph
from appliance.inference.pack import Pack
from appliance.inference.task_network import OUTPUTS, TaskNetwork
from engines.data.example import REPORTING_FOLD
from engines.evaluation.results import Results
from engines.quantization.equalize import equalized
from engines.quantization.export import one_picture, to_onnx
from engines.quantization.rounding import whole_int8
from engines.tasks.evaluation import judge_task, task_card
from engines.tasks.network import ActivationNetwork
from engines.tasks.recipe import TaskRecipe
from engines.tasks.samples import Sample, list_samples
from engines.tasks.training import fit, labels_of, logits_of, read_pictures, temperature_for
from engines.training.loop import choose_device, save_whole
from engines.training.runs import claim_folder, write_manifest

_CALIBRATION_PICTURES = 128


@dataclass
class TaskBuilder:
    recipe: TaskRecipe
    data_folder: Path
    folder: Path
    device: str = "auto"

    @property
    def pack_folder(self) -> Path:
        return self.folder / "pack"

    def cross_validate(self, prevalence: float) -> str:
        """Every fold is scored in turn, in FP32, at the temperature that the others give."""
        logits, chances = (
            self._out_of_fold(),
            np.zeros((len(self._samples), len(self.recipe.classes))),
        )
        for fold in np.unique(self._folds):
            own = self._folds == fold
            temperature = temperature_for(logits[~own], self._labels[~own])
            chances[own] = softmax(logits[own] / temperature, axis=1)
        results = judge_task(self.recipe, self._samples, chances)
        return self._card(
            results, f"{FOLDS} folds by group, in FP32. This earns no grade.", prevalence
        )

    def build(self, base: Pack, prevalence: float) -> str:
        """Write a copy of `base` with this task in it, graded on fold 0. Returns its card."""
        recipe, taught = self.recipe, self._folds != REPORTING_FOLD
        if taught.all():
            raise UserError("fold 0 is empty, so nothing can be graded; add more groups")
        if unknown := set(recipe.applies.lesions) - set(base.manifest.lesions):
            raise UserError(f"the pack at {base.folder} has no lesion {min(unknown)}; give another")
        logits = self._out_of_fold(REPORTING_FOLD)
        temperature = temperature_for(logits[taught], self._labels[taught])
        pictures = self._pictures[torch.from_numpy(taught)]
        graph = self._quantized(self._network_without(REPORTING_FOLD), pictures)

        held_out = [sample for sample in self._samples if sample.fold == REPORTING_FOLD]
        loaded = TaskNetwork(recipe.classes, temperature, graph)
        chances = np.array([list(loaded.read(*s.open()).chances.values()) for s in held_out])
        results = judge_task(recipe, held_out, chances)
        task = Task(
            classes=recipe.classes,
            applies=recipe.applies,
            temperature=round(temperature, 4),
            sure=recipe.sure,
            licence=recipe.licence,
            training_data=self._credits,
            evidence=results.evidence[recipe.name],
        )
        method = (
            f"Fold 0, in INT8, with {task.evidence.groups} groups. Grade: {task.evidence.grade}."
        )
        card = self._card(results, method, prevalence)
        self._add_to(base, task, graph, card)
        return card

    @cached_property
    def _samples(self) -> list[Sample]:
        samples = list_samples(self.recipe, self.data_folder)
        if len({sample.fold for sample in samples} - {REPORTING_FOLD}) < 2:
            raise UserError("too few groups to fill the folds; add patients, or an index.csv")
        taught = {"seed", "classes", "backbone", "pretrained", "input_size", "steps", "batch"}
        plan = self.recipe.model_dump(
            mode="json", include={*taught, "learning_rate", "encoder_rate"}
        )
        listed = (f"{s.group} {s.file.name} {s.box} {s.label} {s.fold}" for s in samples)
        claim_folder(self.folder, plan, listed)
        return samples

    @cached_property
    def _pictures(self) -> torch.Tensor:
        return read_pictures(self._samples, self.recipe.input_size)

    @property
    def _folds(self) -> Array:
        return np.array([sample.fold for sample in self._samples])

    @property
    def _labels(self) -> Array:
        return labels_of(self._samples, self.recipe)

    def _out_of_fold(self, *untouched: int) -> Array:
        """Each picture's logits from a network that never saw its fold."""
        logits = np.zeros((len(self._samples), len(self.recipe.classes)))
        for fold in sorted(set(self._folds.tolist()) - set(untouched)):
            own = self._folds == fold
            logits[own] = logits_of(self._network_without(*untouched, fold), self._pictures[own])
        return logits

    def _network_without(self, *folds: int) -> ActivationNetwork:
        taught = torch.from_numpy(~np.isin(self._folds, folds))
        path = self.folder / f"without-{'-'.join(map(str, folds))}.pt"
        if not path.exists():
            samples = [sample for sample in self._samples if sample.fold not in folds]
            trained = fit(self.recipe, samples, self._pictures[taught], choose_device(self.device))
            save_whole(trained.state_dict(), path)
        network = ActivationNetwork(self.recipe.model_copy(update={"pretrained": False}))
        network.load_state_dict(torch.load(path, weights_only=True))
        return network.eval()

    def _quantized(self, network: ActivationNetwork, pictures: torch.Tensor) -> bytes:
        spread = pictures[:: -(-len(pictures) // _CALIBRATION_PICTURES)]
        feeds = [{INPUT: picture[None].numpy()} for picture in spread]
        model = to_onnx(network, one_picture(self.recipe.input_size), OUTPUTS)
        return whole_int8(equalized(model, feeds), feeds, in_float="Resize")

    @property
    def _credits(self) -> tuple[Credit, ...]:
        counts = Counter(s.data.name for s in self._samples if s.fold != REPORTING_FOLD)
        return tuple(data.credit(counts[data.name]) for data in self.recipe.data)

    def _card(self, results: Results, method: str, prevalence: float) -> str:
        return task_card(self.recipe, self._credits, method, results, prevalence)

    def _add_to(self, base: Pack, task: Task, graph: bytes, card: str) -> None:
        name, folder = self.recipe.name, self.pack_folder
        if base.folder.resolve() != folder.resolve():
            shutil.rmtree(folder, ignore_errors=True)
            shutil.copytree(base.folder, folder, copy_function=shutil.copyfile)
        (folder / task_graph(name)).write_bytes(graph)
        (folder / f"task-{name}.md").write_text(card, encoding="utf-8")
        files = base.manifest.files | {task_graph(name): sha256(graph)}
        changes = {"files": files, "tasks": base.manifest.tasks | {name: task}}
        write_manifest(base.manifest.model_copy(update=changes), folder)
