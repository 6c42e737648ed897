"""One slide recipe's run. Its folder keeps each finished patch CNN, which is not trained twice."""

import io
import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from appliance.clinical.histology import TIERS
from appliance.errors import UserError
from appliance.files import sha256, write_synced
from appliance.inference.backend import CpuBackend
from appliance.inference.heads import INPUT
from appliance.inference.manifest import GOLDEN
from appliance.slides.manifest import FOREST_GRAPH, PATCH_GRAPH, REGION_GRAPH, TILES, SlideManifest
from appliance.slides.model import OTHER, SlideModel, TileJudge, golden_outputs
from appliance.slides.tiling import TILE
from appliance.terminal import track
from engines.data.example import REPORTING_FOLD
from engines.quantization.equalize import equalized
from engines.quantization.export import one_picture, to_onnx
from engines.quantization.rounding import whole_int8
from engines.slides import evaluation
from engines.slides.aggregation import fit_forest, fit_regions
from engines.slides.augment import varied
from engines.slides.familiarity import farthest_for, sum_up, textures_of
from engines.slides.maps import FeatureMap, maps_of, random_mosaics
from engines.slides.patches import fit_patches, read_patches
from engines.slides.recipe import PatchSchedule, RegionSchedule, SlideRecipe
from engines.slides.specimens import Specimen, list_specimens
from engines.training.loop import choose_device
from engines.training.runs import claim_folder, write_manifest

_CALIBRATION_TILES = 128
_VIEWS_OF_A_FIELD = 3
_OTHER_FROM = 0.5


@dataclass
class SlidePackBuilder:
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
        files, model = self._fit("patch", recipe.patches, recipe.regions)
        files[GOLDEN], maps = _golden(model), _maps(model, held_out)
        levels, sets = evaluation.answer(model, maps), defaultdict(list)
        # Choices are made on a fold that is held out, and must not see these.
        reported = [s for s in self._specimens if s.data.use == "report" and not self.hold_out]
        for specimen, found in (maps | _maps(model, reported)).items():
            sets[specimen.data.name].append(found)
        laboratories = {name: evaluation.answers_to(model, found) for name, found in sets.items()}
        counts = Counter(specimen.data.name for specimen in self._used)
        slides = [specimen for specimen in held_out if specimen.whole]
        manifest = SlideManifest(
            format="slides-2",
            **recipe.model_dump(include={"name", "licence", "organ", "negative_from"}),
            backbone=recipe.patches.backbone,
            farthest=round(model.judge.farthest, 5),
            other_from=model.judge.other_from,
            mosaics=not all(specimen.whole for specimen in self._taught),
            files={name: sha256(content) for name, content in files.items()},
            training_data=tuple(
                data.credit(counts[data.name]) for data in recipe.data if counts[data.name]
            ),
            figures={
                f"{level}: {name}": evaluation.measured(figure)
                for level, answers in levels.items()
                for name, figure in answers.figures.items()
                if not math.isnan(figure.value)
            },
            # A fold that choices are made on is no evidence.
            clearance=evaluation.clearance(slides, levels["Slides"], recipe.negative_from)
            if slides and not self.hold_out
            else None,
        )
        card = evaluation.slide_card(
            manifest, levels, laboratories, self._fold, prevalence, recipe.notes
        )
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
            "No augmentation": ("plain", patches.model_copy(update={"augment": False}), regions),
        }
        faded, found = [replace(specimen, faded=True) for specimen in self._held_out], {}
        for title, (name, plan, later) in variants.items():
            _, model = self._fit(name, plan, later)
            found[title] = evaluation.answer(model, _maps(model, self._held_out)) | {
                f"{level}, faded": answers
                for level, answers in evaluation.answer(model, _maps(model, faded)).items()
            }
        return evaluation.comparison(found)

    @property
    def _fold(self) -> int:
        return self.hold_out or REPORTING_FOLD

    @cached_property
    def _specimens(self) -> list[Specimen]:
        return list_specimens(self.recipe, self.data_folder)

    @cached_property
    def _held_out(self) -> list[Specimen]:
        in_folds = (s for s in self._specimens if s.data.use == "folds")
        if not (found := [s for s in in_folds if s.fold == self._fold and s.tier != OTHER]):
            raise UserError(f"fold {self._fold} is empty, so nothing can be scored; add more cases")
        return found

    @cached_property
    def _used(self) -> list[Specimen]:
        """Those that teach or calibrate."""
        kept_out = REPORTING_FOLD, self._fold
        return [
            s
            for s in self._specimens
            if s.data.use == "teach" or (s.data.use == "folds" and s.fold not in kept_out)
        ]

    @cached_property
    def _unseen(self) -> list[Specimen]:
        """The lowest fold is kept from the patch CNN, to show how far off a new case lies."""
        in_folds = [s for s in self._used if s.data.use == "folds" and s.tier != OTHER]
        if len(folds := {s.fold for s in in_folds}) < 2:
            raise UserError("training needs cases in two folds besides those held out; add more")
        return [s for s in in_folds if s.fold == min(folds)]

    @cached_property
    def _taught(self) -> list[Specimen]:
        unseen = set(self._unseen)
        taught = [specimen for specimen in self._used if specimen not in unseen]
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

    def _fit(
        self, name: str, patches: PatchSchedule, regions: RegionSchedule
    ) -> tuple[dict[str, bytes], SlideModel]:
        """All that follows the patch CNN learns from its INT8 graph, whose outputs it will get."""
        seed, files = self.recipe.seed, {PATCH_GRAPH: self._patch_graph(name, patches)}
        patch, random = CpuBackend(files[PATCH_GRAPH]), np.random.default_rng(seed)
        vary = partial(varied, side=TILE, random=random, widely=patches.augment)
        maps = {
            specimen: maps_of(specimen, patch, 1 if specimen.whole else _VIEWS_OF_A_FIELD, vary)
            for specimen in track([s for s in self._used if s.tier != OTHER], "Mapping")
        }
        tiles = sum_up(textures_of(m for s in self._taught for m in maps.get(s, ())), seed)
        unseen = textures_of(maps[specimen][0] for specimen in self._unseen)
        farthest = farthest_for(tiles, unseen, self.recipe.answered)
        judge = TileJudge(tiles, farthest, _OTHER_FROM)

        def samples(specimens: Iterable[Specimen]) -> list[FeatureMap]:
            slides, fields = list[FeatureMap](), list[FeatureMap]()
            for specimen in specimens:
                known = (found.as_known(judge) for found in maps.get(specimen, ()))
                (slides if specimen.whole else fields).extend(m for m in known if m.tissue.any())
            return slides + random_mosaics(fields, regions.mosaics, regions.grafts, random)

        taught = samples(self._taught)
        files[REGION_GRAPH] = fit_regions(taught, regions, seed)
        # Only cases that the networks have not seen show the forest how often a tile is wrong.
        files[FOREST_GRAPH] = fit_forest(
            taught + samples(self._unseen), files[REGION_GRAPH], regions, seed
        )
        files[TILES] = tiles.saved()
        racnn, forest = (CpuBackend(files[name]) for name in (REGION_GRAPH, FOREST_GRAPH))
        return files, SlideModel(patch, racnn, forest, judge)

    def _patch_graph(self, name: str, plan: PatchSchedule) -> bytes:
        taught, path = self._taught, self.folder / f"{name}.int8.onnx"
        if not path.exists():
            patches = read_patches(taught, self.recipe.seed)
            network = fit_patches(patches, plan, self.recipe.seed, choose_device(self.device))
            spread = patches[:: -(-len(patches) // _CALIBRATION_TILES)]
            random = np.random.default_rng(self.recipe.seed)
            feeds = [{INPUT: varied(p.pixels, TILE, random, plan.augment)[None]} for p in spread]
            model = to_onnx(network, one_picture(TILE), ["features", "classes", "texture"])
            write_synced(path, whole_int8(equalized(model, feeds), feeds))
        return path.read_bytes()


def _maps(model: SlideModel, specimens: list[Specimen]) -> dict[Specimen, FeatureMap]:
    return {specimen: maps_of(specimen, model.patch)[0] for specimen in track(specimens, "Scoring")}


def _golden(model: SlideModel) -> bytes:
    """On drawn tiles of few and of many nuclei, since a pack may hold no picture of a patient."""
    random, tiles = np.random.default_rng(0), []
    for nuclei in (150, 900):
        tile = np.full((TILE, TILE, 3), (225, 160, 205), np.uint8)
        for x, y, angle in random.integers(TILE, size=(nuclei, 3)).tolist():
            cv2.ellipse(tile, (x, y), (5, 3), angle, 0, 360, (60 + angle // 4, 40, 140), -1)
        tiles.append(cv2.blur(tile, (2, 2)))
    buffer = io.BytesIO()
    arrays: dict[str, Any] = {"tiles": np.stack(tiles), **golden_outputs(model, np.stack(tiles))}
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()
