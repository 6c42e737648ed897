"""One recipe's run, from data to a measured pack. Each step leaves its work in the run's folder."""

import shutil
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
from appliance.files import sha256
from appliance.geometry import Array
from appliance.inference.backend import CpuBackend
from appliance.inference.engine import Engine
from appliance.inference.golden import GOLDEN, record_golden
from appliance.inference.heads import graph_input
from appliance.inference.manifest import ATTENTION_GRAPH, LIVE_GRAPH, Manifest
from appliance.inference.pack import Pack, load_pack
from appliance.settings import load_settings
from engines.data.catalogue import catalogue
from engines.data.example import REPORTING_FOLD, Example, videos_in
from engines.data.prepare import prepare, sampling_weights
from engines.data.rendered import RENDERERS, render
from engines.evaluation.card import PLOTS, model_card
from engines.evaluation.cases import observe_all, picture_of
from engines.evaluation.judging import judge
from engines.evaluation.plots import plot
from engines.evaluation.verdicts import Verdicts
from engines.export import live_graph
from engines.network import Network
from engines.quantize import quantize
from engines.recipe import Recipe
from engines.rounding import half_precision
from engines.runs import claim_folder, write_manifest
from engines.temporal.ablation import Graphs, ablation_report, play
from engines.temporal.graphs import FLOAT_GRAPH, HALF_GRAPH, attention_graphs
from engines.temporal.training import lessons_from, train_attention
from engines.training import Training, choose_device

CARD = "README.md"
_ATTENTION_PLAN = "attention.json"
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
        if self.recipe.attention:
            self._train_attention(network)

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
        attention = self._attention_graphs(ATTENTION_GRAPH, HALF_GRAPH)
        result = quantize(model, self.manifest({LIVE_GRAPH: b"", **attention}), pictures)
        files = {
            **attention,
            LIVE_GRAPH: result.graph,
            "live.fp16.onnx": half_precision(model),
            GOLDEN: record_golden(CpuBackend(result.graph), _golden_inputs(side)),
        }
        shutil.rmtree(self.pack_folder, ignore_errors=True)
        self.pack_folder.mkdir()
        for name, content in files.items():
            (self.pack_folder / name).write_bytes(content)
        figures = {"agreement": round(result.agreement, 4), "frames": result.frames}
        figures["float_layers"] = result.float_layers
        write_manifest(
            self.manifest(files).model_copy(update={"quantization": figures}), self.pack_folder
        )

    def evaluate(self, prevalence: float) -> Verdicts:
        pack, (fold, held_out) = self._built_pack(), self._held_out()
        cases = observe_all(
            held_out, self.recipe, Engine(pack.manifest, CpuBackend(pack.graphs[LIVE_GRAPH]))
        )
        verdicts = judge(cases, pack.manifest.as_if_graded)
        # A fold that settings were chosen on flatters them, so it earns no grade.
        manifest = pack.manifest.model_copy(
            update={"evidence": {} if self.hold_out else verdicts.evidence}
        )
        card = model_card(manifest, verdicts, fold, prevalence, self.recipe.notes)
        (self.pack_folder / CARD).write_text(card, encoding="utf-8")
        plot(verdicts, self.pack_folder / PLOTS)
        write_manifest(manifest, self.pack_folder)
        return verdicts

    def ablate(self) -> str:
        """Compare the ways of using earlier frames, on the held-out videos."""
        pack, (fold, held_out) = self._built_pack(), self._held_out()
        if not (videos_in(held_out) and self.recipe.over_time.lesions):
            raise UserError(
                f"fold {fold} has no video to compare on; "
                "give a set `rate_hz`, and the recipe `over_time.lesions`"
            )
        exact = self._attention_graphs(FLOAT_GRAPH).get(FLOAT_GRAPH)
        graphs = {
            "FP32": Graphs(self._float_graph.read_bytes(), exact),
            "INT8": Graphs(pack.graphs[LIVE_GRAPH], pack.graphs.get(ATTENTION_GRAPH)),
        }
        return ablation_report(play(held_out, self.recipe, pack.manifest, graphs), pack.manifest)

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
            training_data=tuple(data.credit(counts[data.name]) for data in recipe.data),
            over_time=recipe.over_time,
        )

    def _held_out(self) -> tuple[int, list[Example]]:
        fold = self.hold_out or REPORTING_FOLD
        return fold, [example for example in self._examples if example.fold == fold]

    def _train_attention(self, network: Network) -> None:
        lessons = lessons_from(network, self.recipe, self._training_examples)
        attention = train_attention(network, self.recipe, lessons)
        for name, graph in attention_graphs(attention, lessons).items():
            (self.folder / name).write_bytes(graph)
        (self.folder / _ATTENTION_PLAN).write_text(self._attention_plan)

    @property
    def _attention_plan(self) -> str:
        return self.recipe.model_dump_json(include={"attention": True, "over_time": {"lesions"}})

    def _attention_graphs(self, *names: str) -> dict[str, bytes]:
        if not self.recipe.attention:
            return {}
        plan = self.folder / _ATTENTION_PLAN
        if not plan.exists() or plan.read_text() != self._attention_plan:
            raise UserError(f"{self.folder} lacks this recipe's attention; run `engines train`")
        return {name: (self.folder / name).read_bytes() for name in names}

    def _built_pack(self) -> Pack:
        if not self.pack_folder.exists():
            raise UserError(f"{self.folder} holds no pack; run `engines quantize` first")
        self._claim_folder()
        pack = load_pack(self.pack_folder)
        if (pack.manifest.thresholds, pack.manifest.over_time) != (
            self._thresholds,
            self.recipe.over_time,
        ):
            raise UserError(
                "the recipe's thresholds or over_time have changed; run `engines quantize` again"
            )
        return pack

    def _claim_folder(self) -> None:
        descriptive = {"makers", "licence", "grades", "groups_are_patients", "path", "rate_hz"}
        plan = self.recipe.model_dump(
            mode="json",
            include={"seed", "lesions", "network", "training", "data"},
            exclude={"data": {"__all__": descriptive}},
        )
        trained_on = (
            f"{e.group} {Path(str(e.source)).name} {e.tags} {e.model_tags}"
            for e in self._training_examples
        )
        claim_folder(self.folder, plan | {"hold_out": self.hold_out}, trained_on)


def _golden_inputs(side: int) -> list[Array]:
    """From the phantom, so that a pack carries nobody's picture."""
    clip, batches = VideoFile(bundled.PHANTOM_CLIP, load_settings().capture), []
    for frame in islice(clip.frames(), max(_GOLDEN_FRAMES) + 1):
        if frame.number in _GOLDEN_FRAMES:
            picture = Screen(None, side).read_still(frame)
            assert isinstance(picture, Picture)
            batches.append(graph_input(picture.pixels))
    return batches
