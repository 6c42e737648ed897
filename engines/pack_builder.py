"""One recipe's run, from data to a measured pack. Each step leaves its work in the run's folder."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import onnx
import torch

from appliance import bundled
from appliance.capture.screen import Picture, Screen
from appliance.capture.video import VideoFile
from appliance.errors import UserError
from appliance.files import sha256
from appliance.geometry import Array
from appliance.inference.backend import CpuBackend
from appliance.inference.class_agreement import key_frames
from appliance.inference.engine import Engine
from appliance.inference.golden import GOLDEN, record_golden
from appliance.inference.heads import graph_input
from appliance.inference.manifest import ATTENTION_GRAPH, LIVE_GRAPH, WEIGHTS, Manifest
from appliance.inference.pack import Pack, load_pack
from appliance.settings.reading import load_settings
from engines.data.catalogue import catalogue
from engines.data.example import REPORTING_FOLD, Example, videos_in
from engines.data.recipe import Recipe
from engines.data.rendered import RENDERERS, render
from engines.evaluation.card import CARD, PLOTS, model_card
from engines.evaluation.cases import observe_all, small_pictures
from engines.evaluation.outputs import judge
from engines.evaluation.plots import plot
from engines.evaluation.results import Results
from engines.evaluation.video import video_sections
from engines.quantization.export import live_graph
from engines.quantization.quantize import quantize, why_ungraded
from engines.quantization.rounding import half_precision
from engines.temporal.ablation import Graphs, ablation_report, play
from engines.temporal.graphs import FLOAT_GRAPH, HALF_GRAPH, attention_graphs
from engines.temporal.training import train_attention, training_clips
from engines.training.branch_training import B
from engines.training.branches import (
    BRANCHES,
    Branch,
    lesion_training,
    plan_of,
    scene_training,
    sites_of,
)
from engines.training.loop import choose_device, save_whole
from engines.training.network import LesionBranch, Network, SceneBranch
from engines.training.runs import claim_folder, write_manifest
from engines.training.weights import half_precision_weights, starting_pack

_CHECKPOINT, _TRAINED = "checkpoint.pt", "trained.pt"
_ATTENTION_PLAN = "attention.json"
_MOST_COMPARED = 1000
_GOLDEN_FRAMES = (330, 570)  # the phantom's body, and its antrum with the polyp


@dataclass
class PackBuilder:
    recipe: Recipe
    recipe_folder: Path
    data_folder: Path
    folder: Path
    hold_out: tuple[int, ...] = ()
    """Folds kept from training and scored in place of fold 0, for choosing settings."""

    @property
    def pack_folder(self) -> Path:
        return self.folder / "pack"

    @cached_property
    def _examples(self) -> list[Example]:
        return catalogue(self.recipe, self.recipe_folder, self.data_folder)

    @cached_property
    def _training_examples(self) -> list[Example]:
        return [e for e in self._examples if e.fold not in (REPORTING_FOLD, *self.hold_out)]

    def train(self, device: str = "auto", only: Branch | None = None) -> None:
        """Two processes may each train one branch in the same folder, side by side."""
        chosen, branches = choose_device(device), [only] if only else list(BRANCHES)
        if not self._training_examples:
            raise UserError(
                "the recipe leaves no real picture to train on; add data outside fold 0"
            )
        self._claim_folder(branches)
        due = [branch for branch in branches if not (self.folder / branch / _TRAINED).exists()]
        examples = [*self._training_examples, *(render(self.recipe) if due else ())]
        for branch in due:
            begin = scene_training if branch == "scene" else lesion_training
            trained = begin(self.recipe, examples, chosen).run(self.folder / branch / _CHECKPOINT)
            save_whole(trained.state_dict(), self.folder / branch / _TRAINED)
        if self.recipe.attention and "lesions" in branches and not self._has_attention:
            self._train_attention(self.lesions())

    def quantize(self) -> None:
        network, side = Network(self.scene(), self.lesions()), self.recipe.network.input_size
        attention = self._attention_graphs(ATTENTION_GRAPH, HALF_GRAPH)
        model = self._float_graph
        examples = [example for example in self._examples if example.fold != REPORTING_FOLD]
        # Sets take turns, so that a large one cannot hide what happens to a small one.
        turns: Counter[str] = Counter()
        order = []
        for index in np.random.default_rng(0).permutation(len(examples)):
            turns[examples[index].data_set] += 1
            order.append((turns[examples[index].data_set], index))
        pictures = small_pictures([examples[n] for _, n in sorted(order)[:_MOST_COMPARED]], side)
        # `install` tries a pack on the phantom, which ranges from other pictures may clip.
        has_phantom = any(data.layout == "phantom" for data in self.recipe.data)
        manifest = self.manifest({LIVE_GRAPH: b"", **attention})
        result = quantize(model, manifest, pictures, [] if has_phantom else key_frames(side))
        files = {
            **attention,
            LIVE_GRAPH: result.graph,
            "live.fp16.onnx": half_precision(model),
            WEIGHTS: half_precision_weights(network.state_dict()),
            GOLDEN: record_golden(CpuBackend(result.graph), golden_inputs(side)),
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

    def evaluate(self, prevalence: float) -> Results:
        pack = self._built_pack()
        results = self._judge(pack, pack.manifest)
        if "presence" not in results.evidence or results.evidence["presence"].grade == "off":
            # The appliance will hold it to a stricter test of presence, so that is what counts.
            thresholds = {k: v for k, v in pack.manifest.thresholds.items() if k != "presence"}
            results = self._judge(pack, pack.manifest.model_copy(update={"thresholds": thresholds}))
            results.evidence.pop("presence", None)
        graded = replace(
            pack, manifest=pack.manifest.model_copy(update={"evidence": results.evidence})
        )
        # A fold that settings were chosen on flatters them, so it earns no grade.
        ungraded = self.why_ungraded
        earns = not (self.hold_out or ungraded)
        manifest = graded.manifest.model_copy(update={} if earns else {"evidence": {}})
        write_manifest(manifest, self.pack_folder)
        labelled = () if self.hold_out else self.recipe.video.labelled
        videos = [self.data_folder / name for name in labelled]
        sections = video_sections(graded, self.recipe, videos, self.held_out)
        notes = f"- It earns no grade: {ungraded}.\n" * bool(ungraded) + self.recipe.notes.strip()
        card = model_card(manifest, results, self._folds, prevalence, notes, sections)
        (self.pack_folder / CARD).write_text(card, encoding="utf-8")
        plot(results, self.pack_folder / PLOTS)
        return results

    @property
    def why_ungraded(self) -> str | None:
        return why_ungraded(load_pack(self.pack_folder).manifest.quantization)

    def ablate(self) -> str:
        """Compare the ways of using earlier frames, on the held-out videos."""
        pack, held_out = self._built_pack(), self.held_out
        if not (videos_in(held_out) and self.recipe.over_time.lesions):
            raise UserError(
                f"there is no video to compare on in {self._folds}; "
                "give a set `rate_hz`, and the recipe `over_time.lesions`"
            )
        exact = self._attention_graphs(FLOAT_GRAPH).get(FLOAT_GRAPH)
        graphs = {
            "FP32": Graphs(self._float_graph.SerializeToString(), exact),
            "INT8": Graphs(pack.graphs[LIVE_GRAPH], pack.graphs.get(ATTENTION_GRAPH)),
        }
        return ablation_report(play(held_out, self.recipe, pack.manifest, graphs), pack.manifest)

    @cached_property
    def _float_graph(self) -> onnx.ModelProto:
        return live_graph(Network(self.scene(), self.lesions()), self.recipe.network.input_size)

    @property
    def _thresholds(self) -> dict[str, float]:
        given = self.recipe.thresholds
        lesions = {label: given.lesions.get(label, 0.5) for label in self.recipe.lesions}
        return given.model_dump(exclude={"lesions"}) | lesions

    def manifest(self, files: dict[str, bytes]) -> Manifest:
        recipe = self.recipe
        counts = Counter(example.data_set for example in self._training_examples)
        counts.update({data.name: data.count for data in recipe.data if data.layout in RENDERERS})
        start = starting_pack(recipe.network)
        inherited = [
            credit
            for credit in (start.pack.manifest.training_data if start else ())
            if credit.name not in counts
        ]
        return Manifest(
            format=2,
            name=recipe.name,
            licence=recipe.licence,
            backbone=recipe.network.backbone,
            input_size=recipe.network.input_size,
            sites=sites_of(self._training_examples),
            lesions=recipe.lesions,
            silent=recipe.silent,
            thresholds=self._thresholds,
            files={name: sha256(content) for name, content in files.items()},
            training_data=(*(data.credit(counts[data.name]) for data in recipe.data), *inherited),
            over_time=recipe.over_time,
        )

    @property
    def held_out(self) -> list[Example]:
        return [e for e in self._examples if e.fold in (self.hold_out or (REPORTING_FOLD,))]

    @property
    def _folds(self) -> str:
        folds = self.hold_out or (REPORTING_FOLD,)
        return f"fold{'s' * (len(folds) > 1)} {' and '.join(map(str, folds))}"

    def _judge(self, pack: Pack, manifest: Manifest) -> Results:
        engine = Engine(manifest.with_all_outputs_on(), CpuBackend(pack.graphs[LIVE_GRAPH]))
        return judge(observe_all(self.held_out, self.recipe, engine), engine.abilities)

    def scene(self) -> SceneBranch:
        sites = sites_of(self._training_examples)
        return self._trained("scene", SceneBranch(self.recipe.network, sites))

    def lesions(self) -> LesionBranch:
        return self._trained("lesions", LesionBranch(self.recipe.network, len(self.recipe.lesions)))

    def _trained(self, branch: Branch, module: B) -> B:
        if not (path := self.folder / branch / _TRAINED).exists():
            raise UserError(
                f"{self.folder} holds no trained network for {branch}; run `engines train` first"
            )
        self._claim_folder([branch])
        module.load_state_dict(torch.load(path, "cpu", weights_only=True))
        return module.eval()

    def _train_attention(self, network: LesionBranch) -> None:
        samples = training_clips(network, self.recipe, self._training_examples)
        attention = train_attention(network, self.recipe, samples)
        for name, graph in attention_graphs(attention, samples).items():
            (self.folder / "lesions" / name).write_bytes(graph)
        (self.folder / "lesions" / _ATTENTION_PLAN).write_text(self._attention_plan)

    @property
    def _attention_plan(self) -> str:
        return self.recipe.model_dump_json(include={"attention": True, "over_time": {"lesions"}})

    @property
    def _has_attention(self) -> bool:
        plan = self.folder / "lesions" / _ATTENTION_PLAN
        return plan.exists() and plan.read_text() == self._attention_plan

    def _attention_graphs(self, *names: str) -> dict[str, bytes]:
        if not self.recipe.attention:
            return {}
        if not self._has_attention:
            raise UserError(f"{self.folder} lacks this recipe's attention; run `engines train`")
        return {name: (self.folder / "lesions" / name).read_bytes() for name in names}

    def _built_pack(self) -> Pack:
        if not self.pack_folder.exists():
            raise UserError(f"{self.folder} holds no pack; run `engines quantize` first")
        self._claim_folder(BRANCHES)
        pack = load_pack(self.pack_folder)
        if (pack.manifest.thresholds, pack.manifest.over_time) != (
            self._thresholds,
            self.recipe.over_time,
        ):
            raise UserError(
                "the recipe's thresholds or over_time have changed; run `engines quantize` again"
            )
        return pack

    def _claim_folder(self, branches: Sequence[Branch]) -> None:
        trained_on = [
            f"{e.group} {Path(str(e.source)).name} {e.tags} {e.model_tags}"
            for e in self._training_examples
        ]
        for branch in branches:
            plan = plan_of(self.recipe, branch) | {"hold_out": list(self.hold_out)}
            claim_folder(self.folder / branch, plan, trained_on)


def golden_inputs(side: int) -> list[Array]:
    """From the phantom, so that a pack carries nobody's picture."""
    clip, batches = VideoFile(bundled.PHANTOM_CLIP, load_settings().capture), []
    for frame in islice(clip.frames(), max(_GOLDEN_FRAMES) + 1):
        if frame.number in _GOLDEN_FRAMES:
            picture = Screen(None, side).read_still(frame)
            assert isinstance(picture, Picture)
            batches.append(graph_input(picture.pixels))
    return batches
