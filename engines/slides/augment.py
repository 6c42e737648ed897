"""Makes a tile one that another laboratory, scanner and magnification might have given."""

import cv2
import numpy as np

from appliance.geometry import Image
from appliance.slides.tiling import TILE

# The optical density of haematoxylin and of eosin in red, green and blue (Ruifrok and Johnston).
_STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])
_AMOUNT, _HUE, _BOTH, _GLASS = 0.25, 0.06, 0.25, 0.03
_ZOOMS = 0.75, 1.9
_EDGES, _MIRRORED, _SOFT, _CODED = 0.2, 0.1, 0.3, 0.5
_DENSITY = -np.log((np.arange(256, dtype=np.float32) + 1) / 256)


def varied(tile: Image, side: int, random: np.random.Generator, widely: bool = True) -> Image:
    """A square of `side` pixels, turned and mirrored, and `widely` changed in all else too."""
    tile = np.rot90(tile, int(random.integers(4)))[:: random.choice([1, -1])]
    zoom = np.exp(random.uniform(*np.log(_ZOOMS))) if widely else 1.0
    tile = _at_an_edge(_zoomed(tile, side, zoom, random), random)
    if not widely:
        return tile
    tile = restained(tile, random)
    if random.random() < _SOFT:
        tile = cv2.GaussianBlur(tile, (0, 0), random.uniform(0.3, 0.8))
    if random.random() < _CODED:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(40, 96))]
        coded = cv2.imdecode(cv2.imencode(".jpg", tile[..., ::-1], quality)[1], cv2.IMREAD_COLOR)
        assert coded is not None
        tile = cv2.cvtColor(coded, cv2.COLOR_BGR2RGB)
    return tile


def restained(tile: Image, random: np.random.Generator) -> Image:
    """Unmixes the two stains, and mixes them again in other amounts and shades."""

    def basis(stains: Image) -> Image:
        rows = np.vstack([stains, np.cross(*stains)])
        return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))

    amounts = np.exp(random.normal(0, _AMOUNT, 3) + random.normal(-_BOTH / 2, _BOTH))
    shades = basis((_STAINS + random.normal(0, _HUE, _STAINS.shape)).clip(0.01))
    mixing = np.linalg.inv(basis(_STAINS)) @ np.diag(amounts) @ shades
    density = _DENSITY[tile] @ mixing.astype(np.float32) + np.abs(random.normal(0, _GLASS, 3))
    return np.asarray((256 * np.exp(-density) - 0.5).clip(0, 255), np.uint8)


def _zoomed(tile: Image, side: int, zoom: float, random: np.random.Generator) -> Image:
    """Small fields are mirrored to fill a tile, so mirroring must not give their class away."""
    span = round(side / zoom)
    taken = min(TILE, span // 2 if random.random() < _MIRRORED else span)
    top, left = random.integers(0, TILE - taken + 1, 2)
    part = tile[top : top + taken, left : left + taken]
    part = cv2.copyMakeBorder(part, 0, span - taken, 0, span - taken, cv2.BORDER_REFLECT)
    return cv2.resize(
        part, (side, side), interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    )


def _at_an_edge(crop: Image, random: np.random.Generator) -> Image:
    """Fields are full of tissue, but many of a biopsy's tiles are partly glass."""
    if random.random() < _EDGES:
        across, down = np.indices(crop.shape[:2]) / len(crop)
        wave = 0.1 * np.sin(random.uniform(0, 12) * down + random.uniform(0, 2 * np.pi))
        depth = across + random.uniform(-1, 1) * down + wave
        crop[depth > np.quantile(depth, random.uniform(0.3, 1))] = random.integers(235, 256)
    return crop
