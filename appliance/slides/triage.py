"""One file's result, and the rule for calling it negative."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from appliance.anatomy import ORGANS
from appliance.geometry import Array
from appliance.histology import SUBMUCOSAL, TIERS
from appliance.records.tables import Row
from appliance.slides.model import Scored, SlideModel, SlidePack
from appliance.slides.sections import Section
from appliance.slides.tiling import MPP, Cell, Grid

NO_TISSUE = "too little H&E-stained tissue was found to score"
_MOST_SPOTS = 6
_SPOT_FROM = 0.5
_GRADES = np.arange(len(TIERS))


@dataclass(frozen=True)
class Result:
    line: Row
    """As `--json` prints it."""
    grid: Grid
    scored: Scored | None
    spots: list[Cell]


@dataclass(frozen=True)
class Triage:
    pack: SlidePack
    model: SlideModel
    pause: Callable[[], None]
    submucosal: bool = False
    region: str | None = None
    """Where the biopsy was taken, if that is known."""

    def read(self, path: Path, section: Section) -> Result:
        """The mucosa over a submucosal tumour looks normal, so then the model is not asked."""
        grid, manifest = Grid(section), self.pack.manifest
        scored = None if self.submucosal else self.model.score(grid, self.pause)
        chances = scored.probabilities if scored else None
        spots = hot_spots(scored.regions) if scored else []
        reason = self._reason(section, scored)
        cleared = chances is not None and chances[0] >= manifest.negative_from
        mpp = section.mpp or (MPP, MPP)
        cell_mm2 = np.prod(grid.box((0, 0))[2:]) * np.prod(mpp) / 1e6
        line = {
            "file": str(path),
            "probabilities": None if chances is None else _named(chances),
            "status": "negative"
            if manifest.validated and cleared and not reason
            else "needs_review",
            "reason": reason,
            "pack": f"{manifest.name}-{self.pack.version}",
            "notice": manifest.notice,
            "size": list(section.size),
            "mpp": section.mpp and round(section.mpp[0], 4),
            "tiles": int(np.count_nonzero(scored.tissue)) if scored else None,
            "tissue_mm2": round(float(scored.tissue.sum() * cell_mm2), 2) if scored else None,
            "hot_spots": [
                {"box": list(map(round, grid.box(cell))), "scores": _named(scored.regions[cell])}
                for cell in spots
                if scored
            ],
            "backend": self.model.patch.name,
            "precision": self.model.patch.precision,
        }
        return Result(line, grid, scored, spots)

    def _reason(self, section: Section, scored: Scored | None) -> str | None:
        """What stands in the way of calling it negative, whatever the pack."""
        if scored is None:
            return SUBMUCOSAL
        if scored.probabilities is None:
            return NO_TISSUE
        if not section.whole:
            return "a single field" + ("" if section.mpp else " with no scale, taken to be at 10x")
        if self.region and ORGANS[self.region] != "stomach":
            return "the jar is not from the stomach"
        return None


def hot_spots(regions: Array) -> list[Cell]:
    """The worst regions, none touching another. The very worst is given even if it is mild."""
    left, spots = regions @ _GRADES, list[Cell]()
    left[regions.sum(-1) == 0] = -1
    while len(spots) < _MOST_SPOTS and left.max() >= 0:
        row, column = divmod(int(left.argmax()), left.shape[1])
        if spots and left[row, column] < _SPOT_FROM:
            break
        spots.append((row, column))
        left[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2] = -1
    return spots


def most_suspicious_first(lines: list[Row]) -> list[Row]:
    """By the expected tier. What the model did not score leads, since nothing speaks for it."""

    def suspicion(line: Row) -> float:
        chances = line["probabilities"]
        return float(_GRADES @ [chances[tier] for tier in TIERS]) if chances else len(TIERS)

    return sorted(lines, key=suspicion, reverse=True)


def _named(chances: Array) -> dict[str, float]:
    return {tier: round(chance, 6) for tier, chance in zip(TIERS, chances.tolist(), strict=True)}
