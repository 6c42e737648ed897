"""One recipe's run, from data to a measured pack. Each step leaves its work in the run's folder."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import onnx

from appliance import bundled
from appliance.capture.screen import Picture, Screen
from appliance.capture.video import VideoFile
from appliance.errors import UserError
from appliance.geometry import Array
from appliance.inference.backend import CpuBackend
from appliance.inference.engine import Engine
from appliance.inference.golden import GOLDEN, record_golden
from appliance.inference.heads import graph_input
from appliance.inference.manifest import LIVE_GRAPH, Credit, Manifest
from appliance.inference.pack import MANIFEST, load_pack, sha256
from appliance.settings import load_settings
from engines.data.catalogue import catalogue
from engines.data.example import REPORTING_FOLD, Example
from engines.data.prepare import prepare, sampling_weights
from engines.data.rendered import RENDERERS, render
from engines.evaluation.card import PLOTS, model_card
from engines.evaluation.cases import observe_all, picture_of
from engines.evaluation.judging import judge
from engines.evaluation.plots import plot
from engines.evaluation.verdicts import Verdicts
from engines.export import live_graph
from engines.quantize import half_precision, quantize
from engines.recipe import Recipe
from engines.training import Training, choose_device

CARD = "README.md"
_MOST_COMPARED = 1000
_GOLDEN_FRAMES = (330, 570)  # the phantom's body, and its antrum with the polyp


@dataclass
class Workshop:
    recipe: Recipe
    recipe_folder: Path
    data_folder: Path
    folder: Path
    hold_out: int | None = None
    """A fold kept from training and scored in place of fold 0, for choosing settings."""

    @property
    def pack_folder(self) -> Path:
        return self.folder / "pack"

    @property
    def _float_graph(self) -> Path:
        return self.folder / "live.fp32.onnx"

    @cached_property
    def _examples(self) -> list[Example]:
        return catalogue(self.recipe, self.recipe_folder, self.data_folder)

    @cached_property
    def _training_examples(self) -> list[Example]:
        return [e for e in self._examples if e.fold not in (REPORTING_FOLD, self.hold_out)]

    def train(self, device: str = "auto") -> None:
        chosen, examples = choose_device(device), list(self._training_examples)
        if not examples:
            raise UserError(
                "the recipe leaves no real picture to train on; add data outside fold 0"
            )
        self._claim_folder()
        examples += render(self.recipe)
        weights = sampling_weights(examples, self.recipe)
        training = Training(self.recipe, prepare(examples, self.recipe), weights, chosen)
        network = training.run(self.folder / "checkpoint.pt")
        onnx.save(live_graph(network, self.recipe.network.input_size), self._float_graph)

    def quantize(self) -> None:
        if not self._float_graph.exists():
            raise UserError(f"{self.folder} holds no trained network; run `engines train` first")
        self._claim_folder()
        model, side = onnx.load(self._float_graph), self.recipe.network.input_size
        examples = [example for example in self._examples if example.fold != REPORTING_FOLD]
        # Sets take turns, so that a large one cannot hide what happens to a small one.
        turns: Counter[str] = Counter()
        order = []
        for index in np.random.default_rng(0).permutation(len(examples)):
            turns[examples[index].data_set] += 1
            order.append((turns[examples[index].data_set], index))
        found = (picture_of(examples[index], side) for _, index in sorted(order)[:_MOST_COMPARED])
        pictures = [
            replace(p, frame=replace(p.frame, screen=p.pixels))
            for p in found
            if isinstance(p, Picture)
        ]
        result = quantize(model, self.manifest({LIVE_GRAPH: b""}), pictures)
        files = {
            LIVE_GRAPH: result.graph,
            "live.fp16.onnx": half_precision(model),
            GOLDEN: record_golden(CpuBackend(result.graph), _golden_inputs(side)),
        }
        self.pack_folder.mkdir(exist_ok=True)
        for stale in (CARD, PLOTS):
            (self.pack_folder / stale).unlink(missing_ok=True)
        for name, content in files.items():
            (self.pack_folder / name).write_bytes(content)
        figures = {"agreement": round(result.agreement, 4), "frames": result.frames}
        figures["float_layers"] = result.float_layers
        self._write(self.manifest(files).model_copy(update={"quantization": figures}))

    def evaluate(self, prevalence: float) -> Verdicts:
        if not self.pack_folder.exists():
            raise UserError(f"{self.folder} holds no pack; run `engines quantize` first")
        self._claim_folder()
        pack = load_pack(self.pack_folder)
        if pack.manifest.thresholds != self._thresholds:
            raise UserError("the recipe's thresholds have changed; run `engines quantize` again")
        fold = self.hold_out or REPORTING_FOLD
        held_out = [example for example in self._examples if example.fold == fold]
        cases = observe_all(held_out, self.recipe, Engine(pack.manifest, CpuBackend(pack.graph)))
        verdicts = judge(cases, pack.manifest.as_if_graded)
        # A fold that settings were chosen on flatters them, so it earns no grade.
        manifest = pack.manifest.model_copy(
            update={"evidence": {} if self.hold_out else verdicts.evidence}
        )
        card = model_card(manifest, verdicts, fold, prevalence, self.recipe.notes)
        (self.pack_folder / CARD).write_text(card, encoding="utf-8")
        plot(verdicts, self.pack_folder / PLOTS)
        self._write(manifest)
        return verdicts

    @property
    def _thresholds(self) -> dict[str, float]:
        given = self.recipe.thresholds
        lesions = {label: given.lesions.get(label, 0.5) for label in self.recipe.lesions}
        return given.model_dump(exclude={"lesions"}) | lesions

    def manifest(self, files: dict[str, bytes]) -> Manifest:
        recipe = self.recipe
        counts = Counter(example.data_set for example in self._training_examples)
        counts.update({data.name: data.count for data in recipe.data if data.layout in RENDERERS})
        return Manifest(
            format=1,
            name=recipe.name,
            licence=recipe.licence,
            backbone=recipe.network.backbone,
            input_size=recipe.network.input_size,
            lesions=recipe.lesions,
            silent=recipe.silent,
            thresholds=self._thresholds,
            files={name: sha256(content) for name, content in files.items()},
            training_data=tuple(
                Credit(name=d.name, makers=d.makers, licence=d.licence, frames=counts[d.name])
                for d in recipe.data
            ),
        )

    def _write(self, manifest: Manifest) -> None:
        (self.pack_folder / MANIFEST).write_text(
            manifest.model_dump_json(indent=2) + "\n", encoding="utf-8"
        )

    def _claim_folder(self) -> None:
        """Refuse weights from another recipe or split: they may have seen the held-out frames."""
        descriptive = {"makers", "licence", "grades", "groups_are_patients", "path"}
        plan = self.recipe.model_dump(
            mode="json",
            include={"seed", "lesions", "network", "training", "data"},
            exclude={"data": {"__all__": descriptive}},
        )
        trained_on = sorted(
            f"{e.group} {Path(str(e.source)).name} {e.tags} {e.model_tags}"
            for e in self._training_examples
        )
        plan |= {"hold_out": self.hold_out, "pictures": sha256("\n".join(trained_on).encode())}
        path = self.folder / "run.json"
        if not path.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(plan, indent=2) + "\n")
        earlier = json.loads(path.read_text())
        if changed := [key for key in plan if earlier.get(key) != plan[key]]:
            raise UserError(
                f"{self.folder} was trained with other {changed[0]}; give a new --run folder"
            )


def _golden_inputs(side: int) -> list[Array]:
    """From the phantom, so that a pack carries nobody's picture."""
    clip, batches = VideoFile(bundled.PHANTOM_CLIP, load_settings().capture), []
    for frame in islice(clip.frames(), max(_GOLDEN_FRAMES) + 1):
        if frame.number in _GOLDEN_FRAMES:
            picture = Screen(None, side).read_still(frame)
            assert isinstance(picture, Picture)
            batches.append(graph_input(picture.pixels))
    return batches
