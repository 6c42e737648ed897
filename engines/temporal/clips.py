"""Short clips for attention to learn from: runs of real video, and stills set in motion."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from engines.data.augment import Augmenter
from engines.data.example import Example, videos_in
from engines.data.pose import Pose
from engines.data.prepare import Batch
from engines.data.recipe import Recipe

LENGTH = 8
_CLIPS_AT_ONCE = 16
_REAL_SHARE = 0.4
_GLINTS = 3


def film(
    recipe: Recipe, examples: Sequence[Example], data: Batch, weights: Tensor, count: int
) -> Iterator[list[Batch]]:
    """Several clips at a time, as a batch for each of their frames."""
    side, cpu = recipe.network.input_size, torch.device("cpu")
    augment = Augmenter(recipe.lesion_schedule, side, recipe.seed, cpu, for_lesions=True)
    videos = [torch.tensor(rows) for rows in videos_in(examples).values()]
    for first in range(0, count, _CLIPS_AT_ONCE):
        seed = (recipe.seed + 1) * 10**8 + first * (LENGTH + 2)
        torch.manual_seed(seed)
        rows, real = _choose_frames(weights, videos)
        frames = []
        for number, pose in enumerate(_poses(real)):
            torch.manual_seed(seed + 1)  # a clip keeps one scope and one processor throughout
            batch = augment(data.rows(rows[:, number]))
            torch.manual_seed(seed + 2 + number)
            pictures = batch.pictures.permute(0, 3, 1, 2) / 255
            batch = pose.of_batch(replace(batch, pictures=pictures), side)
            pictures = _with_motion_faults(batch.pictures).permute(0, 2, 3, 1) * 255
            frames.append(replace(batch, pictures=pictures))
        yield frames


def _with_motion_faults(pictures: Tensor) -> Tensor:
    """With the smear, defocus, flicker and glare of a moving scope. Levels run from 0 to 1."""
    count, _, side, _ = pictures.shape

    def sometimes(chance: float, *shape: int) -> Tensor:
        return torch.rand(count, *shape, 1, 1) * (torch.rand(count, 1, 1, 1) < chance)

    small = F.avg_pool2d(pictures, 2)
    smears = [
        F.avg_pool2d(small, size, 1, (size[0] // 2, size[1] // 2), count_include_pad=False)
        for size in ((1, 7), (7, 1), (5, 5))
    ]
    smear = torch.stack(smears)[torch.randint(3, (count,)), torch.arange(count)]
    smear = F.interpolate(smear, side, mode="bilinear")
    pictures = torch.lerp(pictures, smear, (2 * sometimes(0.35, 1)).clamp(max=1))
    pictures = pictures * (0.1 * torch.randn(count, 1, 1, 1) - sometimes(0.15, 1)).exp()

    steps = torch.linspace(0, 1, side)
    centres, radii = torch.rand(2, count, _GLINTS, 1), 0.15 * torch.rand(2, count, _GLINTS, 1) ** 2
    across, down = (-((steps - centres) / (radii + 0.008)).square()).exp()
    glare = (2 * sometimes(0.35, _GLINTS)[..., 0] * down).mT @ across
    return torch.clamp(pictures + glare[:, None] * (pictures.amax(1, keepdim=True) > 0.05), 0, 1)


def _choose_frames(weights: Tensor, videos: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Each clip's examples in order, and whether they are a real video's."""
    rows = torch.multinomial(weights, _CLIPS_AT_ONCE, replacement=True)[:, None].repeat(1, LENGTH)
    real = torch.rand(_CLIPS_AT_ONCE) < (_REAL_SHARE if videos else 0)
    for clip in real.nonzero()[:, 0]:
        video = videos[torch.multinomial(torch.tensor([len(v) ** 0.5 for v in videos]), 1)]
        # Any pace and either direction, since a scope goes back as readily as forwards.
        pace = torch.tensor([-3, -2, -1, 1, 2, 3])[torch.randint(6, ())]
        places = torch.randint(len(video), ()) + pace * torch.arange(LENGTH)
        there_and_back = torch.cat([video, video.flip(0)])
        rows[clip] = there_and_back[places % len(there_and_back)]
    return rows, real


def _poses(real: Tensor) -> list[Pose]:
    """A drift with a tremor on it. Real video moves by itself."""
    speed = 0.08 * torch.rand(len(real), 1) * ~real[:, None]
    steps = (torch.randn(len(real), 4) + 0.7 * torch.randn(LENGTH, len(real), 4)) * speed
    path = steps.cumsum(0)
    path = path - path[LENGTH // 2]
    # Half stand well back, since few stills show a lesion as small as video does.
    back = (0.8 * torch.rand(len(real)) * (torch.rand(len(real)) < 0.5)).exp()
    aside = 0.6 * (2 * torch.rand(len(real), 2) - 1) * (back[:, None] - 1)
    spans = back * (0.6 * path[..., 1] - 1.5 * speed[:, 0]).exp()
    return [
        Pose(at[:, 0], span, span, at[:, 2:] + aside) for at, span in zip(path, spans, strict=True)
    ]
