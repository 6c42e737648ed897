"""Pictures of our own making: the phantom, and scenes that stand for the world outside the body."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from appliance.geometry import Image, place
from appliance.terminal import track
from engines.data.example import Annotation, Example
from engines.data.recipe import DataSet, Recipe
from engines.phantom.camera import photograph
from engines.phantom.room import room_view
from engines.phantom.route import EXAM, FUNDUS, pose_at
from engines.phantom.stomach import Stomach

_SIDE = 320
_SKIN = np.array([(150, 175, 235), (120, 150, 205), (80, 115, 170), (45, 65, 105), (180, 190, 240)])


def render(recipe: Recipe) -> list[Example]:
    rng, examples = np.random.default_rng(recipe.seed), list[Example]()
    for data in recipe.data:
        if renderer := RENDERERS.get(data.layout):
            examples += track(renderer(data, rng), f"Rendering {data.name}", data.count)
    return examples


def render_phantom(data: DataSet, rng: np.random.Generator) -> Iterator[Example]:
    stomach = Stomach()
    for _ in range(data.count):
        route = FUNDUS if rng.random() < 0.08 else EXAM
        pose = pose_at(route, rng.uniform(0, route[-1].time_s))
        wobble = Rotation.from_rotvec(rng.normal(0, 0.06, 3)).as_matrix()
        picture, polyp = photograph(stomach, replace(pose, axes=pose.axes @ wobble), (_SIDE, _SIDE))
        polyps = (Annotation("polyp", place(polyp, (0, 0, _SIDE, _SIDE))),) if polyp else ()
        example = _example(data, picture, "|".join(sorted(pose.regions)), "clear", "white")
        yield replace(example, annotations=polyps if "polyp" in data.searched else ())


def render_scenes(data: DataSet, rng: np.random.Generator) -> Iterator[Example]:
    for _ in range(data.count):
        in_room = rng.random() < 0.08
        scene = room_view(rng.uniform(0, 60), (_SIDE, _SIDE)) if in_room else _clutter(rng)
        if not in_room and rng.random() < 0.45:
            _add_face(scene, rng)
        yield _example(data, cv2.GaussianBlur(scene, (0, 0), rng.uniform(0.3, 2.0)), "outside")


RENDERERS = {"phantom": render_phantom, "scenes": render_scenes}


def _example(data: DataSet, picture: Image, *tags: str) -> Example:
    return Example(data.name, picture, data.name, None, tags, searched=frozenset(data.searched))


def _clutter(rng: np.random.Generator) -> Image:
    """Overlapping shaded and textured shapes of all sizes, which is how photographs behave."""
    palette = rng.uniform(20, 255, (6, 1)) + rng.normal(0, rng.uniform(5, 60), (6, 3))
    palette[: rng.integers(0, 4)] = _SKIN[rng.integers(len(_SKIN))] * rng.uniform(0.7, 1.1)
    scene = _surface(palette[-1], rng)
    for _ in range(rng.integers(2, 45)):
        shape = np.zeros((_SIDE, _SIDE), np.uint8)
        centre, extent = rng.uniform(0, _SIDE, 2), np.exp(rng.uniform(1.3, 5.4, 2))
        outline = (tuple(centre), tuple(extent), rng.uniform(0, 180))
        if rng.random() < 0.5:
            cv2.ellipse(shape, outline, (255,), -1)
        else:
            cv2.fillConvexPoly(shape, cv2.boxPoints(outline).astype(np.int32), (255,))
        cv2.copyTo(_surface(palette[rng.integers(6)] * rng.uniform(0.6, 1.2), rng), shape, scene)
    return scene


def _surface(colour: Image, rng: np.random.Generator) -> Image:
    def noise(across: int, down: int) -> Image:
        coarse = rng.standard_normal((down, across), np.float32)
        return cv2.resize(coarse, (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC)

    shade = 1 + 0.14 * noise(3, 3) + rng.exponential(0.06) * noise(*rng.integers(4, 140, 2))
    planes: list[Image] = [cv2.convertScaleAbs(shade, alpha=max(level, 0)) for level in colour]
    return cv2.merge(planes)


def _add_face(scene: Image, rng: np.random.Generator) -> None:
    """Skin is the one thing in the room that has mucosa's colour, and a face is an identity."""
    centre, size, tilt = rng.uniform(90, 230, 2), rng.uniform(70, 260), rng.normal(0, 25)
    turn = cv2.getRotationMatrix2D((0, 0), -tilt, size)[:, :2]
    skin, hair = _SKIN[rng.integers(len(_SKIN))], rng.uniform(10, 130) * np.array([0.6, 0.8, 1])
    parts = [
        (0.0, -0.15, 1.6, 1.9, hair),
        (0, 0.05, 1.4, 1.8, skin),
        (0, 0.15, 0.25, 0.4, skin * 0.9),
    ]
    parts += [(0, 0.55, 0.55, 0.2, skin * (0.65, 0.55, 0.85)), (0, 0.55, 0.4, 0.06, skin * 1.4)]
    for x in (-0.3, 0.3):
        parts += [(x, -0.3, 0.36, 0.07, hair), (x, -0.14, 0.27, 0.11, np.full(3, 215))]
        parts += [(x, -0.14, 0.11, 0.11, hair * 0.5), (x / 4, 0.31, 0.08, 0.05, skin * 0.4)]
    for x, y, width, height, colour in parts:
        shape = np.zeros((_SIDE, _SIDE), np.uint8)
        outline = tuple(centre + turn @ (x, y)), (width * size, height * size), tilt
        cv2.ellipse(shape, outline, (255,), -1)
        soft = cv2.GaussianBlur(shape, (0, 0), size / 70).astype(np.float32) / 255
        scene[:] = cv2.blendLinear(_surface(colour, rng), scene, soft, 1 - soft)
