"""QuPath's GeoJSON: our scores for it to show, and its annotations for us to learn from."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from appliance.clinical.histology import TIERS
from appliance.errors import UserError
from appliance.geometry import Array, Box
from appliance.slides.tiling import Cell, Grid, tissue_cells

COLOURS = {"negative": (42, 157, 143), "adenoma": (255, 176, 0), "carcinoma": (214, 20, 60)}

Polygon = list[Array]
"""Its outline, and then its holes."""


def write_overlay(
    path: Path, grid: Grid, regions: Array, spots: Sequence[Cell], notice: str
) -> None:
    """A tile object for each region, and an annotation for each hot spot."""

    def feature(box: Box, **properties: Any) -> str:
        left, top, right, bottom = map(round, box)
        ring = [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]
        geometry = {"type": "Polygon", "coordinates": [ring]}
        return json.dumps({"type": "Feature", "geometry": geometry, "properties": properties})

    def scores(cell: Cell) -> dict[str, Any]:
        tier = TIERS[regions[cell].argmax()]
        chances = (round(chance, 3) for chance in regions[cell].tolist())
        return {
            "classification": {"name": tier, "color": COLOURS[tier]},
            "measurements": dict(zip(TIERS, chances, strict=True)),
        }

    with path.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [\n')
        whole = grid.box((0, 0), *grid.shape)
        file.write(feature(whole, objectType="annotation", name=notice, isLocked=True))
        for number, cell in enumerate(spots, 1):
            named = {"objectType": "annotation", "name": f"Hot spot {number}"}
            file.write(",\n" + feature(grid.box(cell), **named, **scores(cell)))
        for cell in tissue_cells(regions.sum(-1)):
            file.write(",\n" + feature(grid.box(cell), objectType="tile", **scores(cell)))
        file.write("\n]}\n")


def read_annotations(path: Path) -> list[tuple[str, Polygon]]:
    """Each classified area. Detections and tiles are a program's, and are left out."""
    try:
        document = json.loads(path.read_bytes())
        if isinstance(document, dict):
            document = [document] if document["type"] == "Feature" else document["features"]
        return [area for feature in document for area in _areas(feature)]
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; check the path") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(f"{path} is not QuPath's GeoJSON; export its objects again") from error


def _areas(feature: dict[str, Any]) -> Iterator[tuple[str, Polygon]]:
    properties = feature.get("properties") or {}
    kind = properties.get("objectType") or properties.get("object_type") or "annotation"
    if kind != "annotation" or not (tag := properties.get("classification")):
        return
    name = tag if isinstance(tag, str) else tag.get("name") or ": ".join(tag["names"])
    for polygon in _polygons(feature["geometry"]):
        rings = [np.array(ring, float)[:, :2] for ring in polygon]
        if not rings or not all(np.isfinite(ring).all() for ring in rings):
            raise ValueError(name)
        yield str(name), rings


def _polygons(geometry: dict[str, Any]) -> list[Any]:
    if geometry["type"] == "GeometryCollection":
        return [polygon for part in geometry["geometries"] for polygon in _polygons(part)]
    points = geometry["coordinates"]
    return {"Polygon": [points], "MultiPolygon": points}.get(geometry["type"], [])  # type: ignore[no-any-return]
