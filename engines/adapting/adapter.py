"""Makes a pack from another and a unit's labels. What has no labels stays exactly as it was."""

import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from appliance.clinical.anatomy import OTHER, SITE_REGIONS, STATIONS
from appliance.errors import UserError
from appliance.files import sha256
from appliance.inference.backend import CpuBackend
from appliance.inference.engine import Engine
from appliance.inference.golden import GOLDEN, record_golden
from appliance.inference.manifest import (
    GRADE_NEEDS,
    LIVE_GRAPH,
    WEIGHTS,
    Adaptation,
    Credit,
    Manifest,
    OverTime,
)
from appliance.inference.pack import MANIFEST, PackFiles, load_pack, read_pack
from engines.adapting.adapted_card import AdaptedPack, write_card
from engines.adapting.detector import Detector, as_part, read_detector
from engines.adapting.judging import choose_threshold, compare
from engines.adapting.labelled import KNOWN, UNKNOWN, read_labelled, teaches_sites
from engines.adapting.new_graphs import NewGraphs
from engines.adapting.parts import Part, Trainer
from engines.adapting.split import FEW, Split, counts, site_class, split
from engines.data.example import REPORTING_FOLD, Example
from engines.data.recipe import Architecture, DataSet, Recipe
from engines.evaluation.cases import Case, observe_all
from engines.evaluation.outputs import judge
from engines.evaluation.results import Results
from engines.pack_builder import golden_inputs
from engines.training.runs import write_manifest
from engines.training.weights import StartingPack, half_precision_weights, weights_of

_FEWEST_STILLS = 2


@dataclass(frozen=True)
class Options:
    rename: Mapping[str, str] = field(default_factory=dict)
    detector: Path | None = None
    steps: int | None = None
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))


class Adapter:
    def __init__(self, folder: Path, base: Path, out: Path, options: Options) -> None:
        """All that can be wrong with the input is found here, before minutes are spent."""
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise UserError(f"{out} is not an empty folder; give a new one")
        self._base: PackFiles[Manifest] = read_pack(base, Manifest)
        self._old, self._out, self._options = self._base.manifest, out, options
        self._labelled = read_labelled(folder, self._old.lesions, options.rename)
        self._detector: Detector | None = None
        if options.detector:
            self._detector = read_detector(options.detector, options.rename)
        self.warnings: list[str] = []
        self._labels = self._lesions_to_teach()
        earlier = self._old.adaptation
        self._split: Split = split(
            self._labelled, self._classes, earlier.learnt_from if earlier else ()
        )
        self._site_examples = self._sites_to_teach()
        if not (self._site_examples or self._labels):
            raise UserError(
                f"{folder} has too little to teach; label at least {_FEWEST_STILLS} stills of each "
                "of two regions, or box a lesion"
            )
        learns = self._site_examples or not self._detector
        self._start: StartingPack | None = weights_of(self._base) if learns else None
        self._warn()

    def adapt(self) -> AdaptedPack:
        self._out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._out.parent, prefix=".adapting-") as scratch:
            sites, lesions = self._train(Path(scratch))
            graphs = NewGraphs(self._base, sites, lesions)
            manifest = self._manifest(graphs, sites, lesions)
            manifest = graphs.quantize(manifest, [*self._split.training, *self._split.choosing])
            files = self._files(graphs, [part for part in (sites, lesions) if part])
            adapted = self._judge(manifest, files, graphs.replaced)
            (draft := Path(scratch, "pack")).mkdir()
            for name, content in files.items():
                (draft / name).write_bytes(content)
            for card in self._base.folder.glob("task-*.md"):
                shutil.copyfile(card, draft / card.name)
            write_manifest(adapted.manifest, draft)
            write_card(adapted, draft)
            load_pack(draft)
            draft.replace(self._out)
        return adapted

    def _classes(self, example: Example) -> list[str]:
        taught = () if self._detector else self._labels
        return site_class(example) + [b.label for b in example.annotations if b.label in taught]

    def _lesions_to_teach(self) -> tuple[str, ...]:
        if self._detector:
            return tuple(self._detector.classes)
        examples, labels = self._labelled.examples, []
        boxed = counts(examples, lambda example: [box.label for box in example.annotations])
        for label, stills in sorted(boxed.items()):
            grading = {
                example.group
                for example in examples
                if example.fold == REPORTING_FOLD
                and example.source in self._labelled.may_grade
                and any(box.label == label for box in example.annotations)
            }
            more = GRADE_NEEDS["experimental"].least - len(grading)
            if label in self._old.abilities.lesions and more > 0:
                self.warnings.append(
                    f"{label} stays as it was: a new model could earn no grade until {more} more "
                    "held-out patients have one boxed"
                )
            elif stills < _FEWEST_STILLS:
                self.warnings.append(f"{label} is not taught, since only one still has it")
            else:
                labels.append(label)
        return tuple(labels)

    def _sites_to_teach(self) -> list[Example]:
        examples = [*filter(teaches_sites, self._split.training)]
        stills = counts(examples, site_class)
        alone = [name for name, count in stills.items() if count < _FEWEST_STILLS]
        self.warnings += [f"{name} is not taught, since only one still has it" for name in alone]
        if len(stills) - len(alone) == 1:
            self.warnings.append("no region is taught, since one alone can be told from no other")
            return []
        return [example for example in examples if site_class(example)[0] not in alone]

    def _warn(self) -> None:
        labelled, stills = self._labelled, counts(self._split.training, self._classes)
        self.warnings += [
            f"{name} has only {count} stills to learn from, so expect little of it"
            for name, count in stills.items()
            if _FEWEST_STILLS <= count < FEW
        ]
        taught = frozenset[str]().union(*(e.allowed("site") for e in self._site_examples))
        regions = {
            SITE_REGIONS[s] for s in self._old.sites if s in SITE_REGIONS and s not in taught
        }
        notes = {
            f"no still shows {', '.join(sorted(regions))}, which can earn no grade": taught
            and regions,
            "no still shows the colon, so what the old pack took for it stays so": taught
            and OTHER not in taught,
            f"{labelled.unchecked} unchecked pictures are not used": labelled.unchecked,
            f"{labelled.unnamed} pictures name no patient, and cannot grade": labelled.unnamed,
            f"{self._split.repeats} held-out pictures repeat others, and do not grade": (
                self._split.repeats
            ),
            "the detector's grade holds only if these patients are new to it": self._detector,
        }
        self.warnings += [words for words, holds in notes.items() if holds]

    def _recipe(self, outputs: Sequence[str] = ()) -> Recipe:
        sets = tuple(
            DataSet(
                name=name, layout="folders", makers="", licence="", grades=tuple(outputs),
                groups_are_patients=name == KNOWN,
            )
            for name in (KNOWN, UNKNOWN)
        )  # fmt: skip
        network = self._start.architecture if self._start else Architecture()
        lesions = tuple(dict.fromkeys((*self._old.lesions, *self._labels)))
        return Recipe(name="unit", licence="", lesions=lesions, network=network, data=sets)

    def _train(self, scratch: Path) -> tuple[Part | None, Part | None]:
        sites = None
        lesions = as_part(self._detector, self._old.input_size) if self._detector else None
        if self._start:
            options = self._options
            trainer = Trainer(self._start, self._recipe(), options.device, options.steps, scratch)
            if self._site_examples:
                sites = trainer.sites([_with_lesions(e, ()) for e in self._site_examples])
            if self._labels and not lesions:
                boxed = (_with_lesions(example, self._labels) for example in self._split.training)
                lesions = trainer.lesions([e for e in boxed if e.searched], self._labels)
        return sites, lesions

    def _manifest(self, graphs: NewGraphs, sites: Part | None, lesions: Part | None) -> Manifest:
        old, earlier = self._old, self._old.adaptation
        adaptation = earlier or Adaptation(
            base="", first_sites=old.sites, lesion_weights=old.lesions
        )
        changes = {
            "base": load_pack(self._base.folder).title,
            "taught_sites": graphs.taught_sites,
            "learnt_from": tuple(sorted({*adaptation.learnt_from, *self._split.borrowed})),
            "site_weights": sites.classes if sites else adaptation.site_weights,
        }
        if lesions and lesions.weights:
            changes["lesion_weights"] = lesions.classes
        frames = len(self._split.training)
        ours = [Credit(name="unit", makers="this unit", licence="this unit's own", frames=frames)]
        ours += [self._detector.credit] if self._detector else []
        over_time = old.over_time
        if not graphs.keeps_attention and "attention" in over_time.method:
            over_time = OverTime(method="smoothing", lesions=over_time.lesions)
        stale = {*graphs.replaced, *(label for label in old.lesions if label not in graphs.labels)}
        return old.model_copy(
            update={
                "format": 2,
                "name": re.sub(r"[^\w.-]+", "-", self._out.resolve().name).strip(".-") or "unit",
                "simulated": old.simulated or self._labelled.simulated,
                "licence": " and ".join([old.licence, *(credit.licence for credit in ours[1:])]),
                "sites": graphs.sites,
                "lesions": graphs.labels,
                "thresholds": dict.fromkeys(graphs.labels, 0.5) | old.thresholds,
                "training_data": (*ours, *old.training_data),
                "evidence": {name: e for name, e in old.evidence.items() if name not in stale},
                "over_time": over_time,
                "adaptation": adaptation.model_copy(update=changes),
            }
        )

    def _files(self, graphs: NewGraphs, parts: Sequence[Part]) -> dict[str, bytes]:
        files = {**self._base.files, **graphs.files}
        if not graphs.keeps_attention:
            files = {
                name: file for name, file in files.items() if not name.startswith("attention.")
            }
        if self._start:
            new = {name: values for part in parts for name, values in part.weights.items()}
            files[WEIGHTS] = half_precision_weights(self._start.weights | new)
        golden = golden_inputs(self._old.input_size)
        return files | {GOLDEN: record_golden(CpuBackend(files[LIVE_GRAPH]), golden)}

    def _judge(
        self, manifest: Manifest, files: Mapping[str, bytes], replaced: Sequence[str]
    ) -> AdaptedPack:
        recipe, held_out = self._recipe(replaced), self._split.held_out

        def observed(examples: Sequence[Example], by: Manifest, graph: bytes) -> list[Case]:
            return observe_all(
                examples, recipe, Engine(by.with_all_outputs_on(), CpuBackend(graph))
            )

        choosing = observed(self._split.choosing, manifest, files[LIVE_GRAPH])
        chosen = {
            name: choose_threshold(choosing, name, manifest.thresholds[name]) for name in replaced
        }
        manifest = manifest.model_copy(update={"thresholds": manifest.thresholds | chosen})
        new = observed(held_out, manifest, files[LIVE_GRAPH])
        old = observed(held_out, self._old, self._base.files[LIVE_GRAPH])
        results = judge(new, manifest.with_all_outputs_on().abilities) if new else Results()
        compared = {name: compare(old, new, name) for name in replaced if name != "stations"}
        assert manifest.adaptation
        comparison = {name: found for name, found in compared.items() if found}
        manifest = manifest.model_copy(
            update={
                "files": {name: sha256(file) for name, file in files.items() if name != MANIFEST},
                "evidence": manifest.evidence | results.evidence,
                "adaptation": manifest.adaptation.model_copy(update={"comparison": comparison}),
            }
        )
        has_stations = any(tag in STATIONS for e in self._labelled.examples for tag in e.tags)
        taught = [name for name in replaced if name != "stations" or has_stations]
        shares = Counter[str]()
        for name in ("training", "choosing", "held_out"):
            shares[name] = len({example.group for example in getattr(self._split, name)})
        return AdaptedPack(manifest, self._old, results, taught, shares, self.warnings)


def _with_lesions(example: Example, labels: Sequence[str]) -> Example:
    boxes = tuple(box for box in example.annotations if box.label in labels)
    return replace(example, annotations=boxes, searched=example.searched.intersection(labels))
