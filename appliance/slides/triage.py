"""One file's result, and the rule for calling it negative."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from appliance.clinical.histology import TIERS, unanswerable
from appliance.geometry import Array
from appliance.records.tables import Row
from appliance.slides.model import Scored, SlideModel, SlidePack, share_of
from appliance.slides.sections import Section
from appliance.slides.tiling import MPP, Cell, Grid

NO_TISSUE = "too little H&E-stained tissue was found to score"
CANNOT_ABSTAIN = (
    "this pack is of an earlier format, and cannot tell what it does not know; "
    "build it again with `engines slides`"
)
_UNLIKE = "is unlike what the pack learnt from (another stain or scale, blur, or no histology)"
_OTHER = "looks like tissue other than epithelium"
_KNOWN_TO_CLEAR = 0.9
_FOCUS_FROM = 1.0  # as an expected tier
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
    model: SlideModel | None
    pause: Callable[[], None]
    submucosal: bool = False
    region: str | None = None
    """Where the biopsy was taken, if that is known."""

    def read(self, path: Path, section: Section) -> Result:
        grid, manifest, model = Grid(section), self.pack.manifest, self.model
        reason = unanswerable(manifest.organ, self.region, self.submucosal)
        scored = model.score(grid, self.pause) if model and not reason else None
        regions, chances = (scored.regions, scored.probabilities) if scored else (None, None)
        spots = [] if regions is None else hot_spots(regions)
        reason = reason or (_reason(section, scored) if scored else CANNOT_ABSTAIN)
        cleared = manifest.validated and not reason and is_clear(scored, manifest.negative_from)
        mpp = section.mpp or (MPP, MPP)
        cell_mm2 = np.prod(grid.box((0, 0))[2:]) * np.prod(mpp) / 1e6
        line = {
            "file": str(path),
            "probabilities": None if chances is None else _named(chances),
            "status": "negative" if cleared else "needs_review",
            "reason": reason,
            "pack": f"{manifest.name}-{self.pack.version}",
            "organ": manifest.organ,
            "notice": manifest.notice,
            "size": list(section.size),
            "mpp": section.mpp and round(section.mpp[0], 4),
            "tiles": int(np.count_nonzero(scored.tissue)) if scored else None,
            "tissue_mm2": round(float(scored.tissue.sum() * cell_mm2), 2) if scored else None,
            "known_share": round(scored.known_share, 3) if scored else None,
            "hot_spots": [
                {"box": list(map(round, grid.box(cell))), "scores": _named(regions[cell])}
                for cell in spots
                if regions is not None
            ],
            "backend": model and model.patch.name,
            "precision": model and model.patch.precision,
        }
        return Result(line, grid, scored, spots)


def is_clear(scored: Scored | None, negative_from: float) -> bool:
    """A focus too small to move the slide's probability still keeps it for a pathologist."""
    if not scored or scored.regions is None or scored.probabilities is None:
        return False
    no_focus = (scored.regions @ _GRADES).max() < _FOCUS_FROM
    known = scored.known_share >= _KNOWN_TO_CLEAR
    return bool(scored.probabilities[0] >= negative_from and no_focus and known)


def _reason(section: Section, scored: Scored) -> str | None:
    """Why there is no answer, or else what stands in the way of calling it negative."""
    if not scored.tissue.any():
        return NO_TISSUE
    if scored.known_share < _KNOWN_TO_CLEAR:
        unknown = {_UNLIKE: scored.unlike, _OTHER: scored.other}
        shares = {words: share_of(scored.tissue, cells) for words, cells in unknown.items()}
        parts = [f"{share:.0%} {words}" for words, share in shares.items() if share >= 0.005]
        return f"of what is stained, {', and '.join(parts)}"
    if not section.whole:
        return "a single field" + ("" if section.mpp else " with no scale, taken to be at 10x")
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


def in_reading_order(lines: list[Row]) -> tuple[list[Row], list[Row]]:
    """Those with no answer, as they were given; and the rest by expected tier, worst first."""

    def suspicion(line: Row) -> float:
        return float(_GRADES @ [line["probabilities"][tier] for tier in TIERS])

    answered = [line for line in lines if line["probabilities"]]
    unanswered = [line for line in lines if not line["probabilities"]]
    return unanswered, sorted(answered, key=suspicion, reverse=True)


def _named(chances: Array) -> dict[str, float]:
    return {tier: round(chance, 6) for tier, chance in zip(TIERS, chances.tolist(), strict=True)}
