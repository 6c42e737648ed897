"""One slide recipe's run. Its folder keeps each finished patch CNN, which is not trained twice."""

import io
import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from appliance.errors import UserError
from appliance.files import sha256, write_synced
from appliance.histology import TIERS
from appliance.inference.backend import CpuBackend
from appliance.inference.heads import INPUT
from appliance.inference.manifest import GOLDEN
from appliance.slides.manifest import FOREST_GRAPH, PATCH_GRAPH, REGION_GRAPH, SlideManifest
from appliance.slides.model import SlideModel, golden_outputs
from appliance.slides.stain import normalised
from appliance.slides.tiling import TILE
from appliance.terminal import track
from engines.data.example import REPORTING_FOLD
from engines.equalize import equalized
from engines.export import one_picture, to_onnx
from engines.rounding import whole_int8
from engines.runs import claim_folder, write_manifest
from engines.slides import judging
from engines.slides.aggregation import fit_forest, fit_regions
from engines.slides.maps import FeatureMap, maps_of, random_mosaics
from engines.slides.patches import fit_patches, read_patches
from engines.slides.recipe import PatchSchedule, RegionSchedule, SlideRecipe
from engines.slides.specimens import Specimen, list_specimens
from engines.training import choose_device

_CALIBRATION_TILES = 128
_VIEWS_OF_A_FIELD = 2


@dataclass
class SlideWorkshop:
    recipe: SlideRecipe
    data_folder: Path
    folder: Path
    hold_out: int | None = None
    device: str = "auto"

    @property
    def pack_folder(self) -> Path:
        return self.folder / "pack"

    def build(self, prevalence: float) -> str:
        """Write the pack, with its figures on the held-out fold. Returns its card."""
        recipe, held_out = self.recipe, self._held_out
        files = self._graphs("patch", recipe.patches, recipe.regions)
        model = _model(files, recipe.patches)
        files[GOLDEN], levels = _golden(model), _answers(model, recipe.patches, held_out)
        counts = Counter(specimen.data.name for specimen in self._taught)
        slides = [specimen for specimen in held_out if specimen.whole]
        manifest = SlideManifest(
            format="slides-1",
            **recipe.model_dump(include={"name", "licence", "organ", "negative_from"}),
            **recipe.patches.model_dump(include={"backbone", "normalise"}),
            mosaics=not all(specimen.whole for specimen in self._taught),
            files={name: sha256(content) for name, content in files.items()},
            training_data=tuple(data.credit(counts[data.name]) for data in recipe.data),
            figures={
                f"{level}: {name}": judging.measured(figure)
                for level, answers in levels.items()
                for name, figure in answers.figures.items()
                if not math.isnan(figure.value)
            },
            # A fold that choices are made on is no evidence.
            clearance=judging.clearance(slides, levels["Slides"], recipe.negative_from)
            if slides and not self.hold_out
            else None,
        )
        card = judging.slide_card(manifest, levels, self._fold, prevalence, recipe.notes)
        self.pack_folder.mkdir(exist_ok=True)
        for name, content in (files | {"README.md": card.encode()}).items():
            (self.pack_folder / name).write_bytes(content)
        write_manifest(manifest, self.pack_folder)
        return card

    def ablate(self) -> str:
        """The whole method, and the same schedule with one part taken out at a time."""
        patches, regions = self.recipe.patches, self.recipe.regions
        variants = {
            "Whole method": ("patch", patches, regions),
            "No RACNN context": ("patch", patches, regions.model_copy(update={"context": False})),
            "No normalisation": ("raw", patches.model_copy(update={"normalise": False}), regions),
            "No augmentation": ("plain", patches.model_copy(update={"augment": False}), regions),
        }
        faded, found = [replace(specimen, faded=True) for specimen in self._held_out], {}
        for title, (name, plan, later) in variants.items():
            model = _model(self._graphs(name, plan, later), plan)
            found[title] = _answers(model, plan, self._held_out) | {
                f"{level}, faded": answers
                for level, answers in _answers(model, plan, faded).items()
            }
        return judging.comparison(found)

    @property
    def _fold(self) -> int:
        return self.hold_out or REPORTING_FOLD

    @cached_property
    def _specimens(self) -> list[Specimen]:
        return list_specimens(self.recipe, self.data_folder)

    @cached_property
    def _held_out(self) -> list[Specimen]:
        if not (found := [s for s in self._specimens if s.fold == self._fold]):
            raise UserError(f"fold {self._fold} is empty, so nothing can be scored; add more cases")
        return found

    @cached_property
    def _taught(self) -> list[Specimen]:
        taught = [s for s in self._specimens if s.fold not in (REPORTING_FOLD, self._fold)]
        if missing := set(range(len(TIERS))) - {specimen.tier for specimen in taught}:
            raise UserError(f"no {TIERS[min(missing)]} case is left to train on; add more of them")
        plan = self.recipe.model_dump(mode="json", include={"seed", "patches"})
        listed = (
            f"{s.group} {s.file.name} {s.tier} {s.kind} {s.data.mpp} "
            f"{[(tier, [ring.tolist() for ring in rings]) for tier, rings in s.areas]}"
            for s in taught
        )
        claim_folder(self.folder, plan, listed)
        return taught

    def _graphs(
        self, name: str, patches: PatchSchedule, regions: RegionSchedule
    ) -> dict[str, bytes]:
        seed = self.recipe.seed
        files = {PATCH_GRAPH: self._patch_graph(name, patches)}
        patch = CpuBackend(files[PATCH_GRAPH])
        maps = self._training_maps(patch, patches, regions)
        files[REGION_GRAPH] = fit_regions(maps, regions, seed)
        files[FOREST_GRAPH] = fit_forest(maps, files[REGION_GRAPH], regions, seed)
        return files

    def _patch_graph(self, name: str, plan: PatchSchedule) -> bytes:
        taught, path = self._taught, self.folder / f"{name}.int8.onnx"
        if not path.exists():
            patches = read_patches(taught, plan, self.recipe.seed)
            network = fit_patches(patches, plan, self.recipe.seed, choose_device(self.device))
            spread = patches[:: -(-len(patches) // _CALIBRATION_TILES)]
            feeds = [{INPUT: patch.pixels[None]} for patch in spread]
            model = to_onnx(network, one_picture(TILE), ["features"])
            write_synced(path, whole_int8(equalized(model, feeds), feeds))
        return path.read_bytes()

    def _training_maps(
        self, patch: CpuBackend, plan: PatchSchedule, regions: RegionSchedule
    ) -> list[FeatureMap]:
        """From the INT8 graph, so that the later stages learn the features that they will get."""
        random = np.random.default_rng(self.recipe.seed)
        slides: list[FeatureMap] = []
        fields: list[FeatureMap] = []
        for specimen in track(self._taught, "Mapping"):
            kind, views = (slides, 1) if specimen.whole else (fields, _VIEWS_OF_A_FIELD)
            kind += [m for m in maps_of(specimen, patch, plan, views, random) if m.tissue.any()]
        if not fields:
            return slides
        return slides + random_mosaics(fields, regions.mosaics, regions.grafts, random)


def _model(files: dict[str, bytes], plan: PatchSchedule) -> SlideModel:
    patch, racnn, forest = (CpuBackend(files[n]) for n in (PATCH_GRAPH, REGION_GRAPH, FOREST_GRAPH))
    return SlideModel(patch, racnn, forest, plan.normalise)


def _answers(
    model: SlideModel, plan: PatchSchedule, specimens: list[Specimen]
) -> dict[str, judging.Answers]:
    maps = {s: maps_of(s, model.patch, plan)[0] for s in track(specimens, "Scoring")}
    return judging.answer(model, maps)


def _golden(model: SlideModel) -> bytes:
    """On drawn tiles of few and of many nuclei, since a pack may hold no picture of a patient."""
    random, tiles = np.random.default_rng(0), []
    for nuclei in (150, 900):
        tile = np.full((TILE, TILE, 3), (225, 160, 205), np.uint8)
        for x, y, angle in random.integers(TILE, size=(nuclei, 3)).tolist():
            cv2.ellipse(tile, (x, y), (5, 3), angle, 0, 360, (60 + angle // 4, 40, 140), -1)
        tiles.append(normalised(cv2.blur(tile, (2, 2))))
    buffer = io.BytesIO()
    arrays: dict[str, Any] = {"tiles": np.stack(tiles), **golden_outputs(model, np.stack(tiles))}
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()
