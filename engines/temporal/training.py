"""Trains temporal attention on what the frozen network makes of clips."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from appliance.errors import UserError
from appliance.exam.observation import MARK_OVERLAP
from appliance.inference.attention import INPUTS
from appliance.inference.heads import decode_lesions
from appliance.terminal import track
from engines.data.example import Example
from engines.data.prepare import Batch, Tensors, damped_weights, prepare
from engines.data.recipe import Recipe
from engines.temporal.clips import LENGTH, film
from engines.temporal.network import CANDIDATES, PAST, TemporalAttention
from engines.training.loop import TrainingLoop
from engines.training.losses import box_overlap, quality_loss
from engines.training.network import LesionBranch, normalised

_CLIPS_A_STEP = 8
_LEARNING_RATE = 5e-3


@dataclass(frozen=True)
class TrainingClips(Tensors):
    """A row for each clip, and in it a row for each frame."""

    features: Tensor
    boxes: Tensor
    scores: Tensor
    """Zero where a place holds no candidate."""
    wanted: Tensor
    """The true box that each candidate is the best find of, or zeros."""
    taught: Tensor
    """Whether the labels can say if the candidate is right."""


@torch.no_grad()
def training_clips(
    network: LesionBranch, recipe: Recipe, examples: Sequence[Example]
) -> TrainingClips:
    assert recipe.attention
    examples = [e for e in examples if e.searched.intersection(recipe.over_time.lesions)]
    if not examples:
        raise UserError("no data set is `searched` for over_time.lesions; correct the recipe")
    # Not the recipe's shares: where the network saw a picture least, it errs most like in use.
    weights = damped_weights([example.group for example in examples])
    clips = film(recipe, examples, prepare(examples, recipe), weights, recipe.attention.clips)
    parts = []
    for frames in track(clips, "Filming clips"):
        by_frame = [_example(network, recipe, batch) for batch in frames]
        parts.append([torch.stack(column, 1) for column in zip(*by_frame, strict=True)])
    return TrainingClips(*map(torch.cat, zip(*parts, strict=True)))


def train_attention(
    network: LesionBranch, recipe: Recipe, samples: TrainingClips
) -> TemporalAttention:
    assert recipe.attention
    torch.manual_seed(recipe.seed)
    labels = [recipe.lesions.index(label) for label in recipe.over_time.lesions]
    attention, steps = TemporalAttention(network, labels), recipe.attention.steps
    optimiser = torch.optim.AdamW(attention.parameters(), _LEARNING_RATE, weight_decay=0.05)

    def loss(_: int) -> Tensor:
        clips = samples.rows(torch.randint(len(samples.scores), (_CLIPS_A_STEP,)))
        boxes, scores = attention(**graph_inputs(attention, clips))[1:]
        wanted, taught = clips.wanted.flatten(0, 1), clips.taught.flatten(0, 1)
        right = wanted.any(-1)
        overlap, penalty = box_overlap(boxes, wanted)
        losses = 4 * quality_loss(scores.logit(1e-6), right, overlap) + right * (
            1 - overlap + penalty
        )
        mean: Tensor = (losses * taught).sum() / right.sum().clamp(min=1)
        return mean

    clip = partial(torch.nn.utils.clip_grad_norm_, list(attention.parameters()), 2.0)
    TrainingLoop(optimiser, steps, loss, clip).run("Training attention")
    return attention.eval()


def graph_inputs(attention: TemporalAttention, clips: TrainingClips) -> dict[str, Tensor]:
    """Every frame of the clips, each with the frames before it as its past."""
    features = clips.features.flatten(0, 1).float()
    memory = torch.unflatten(attention.remember(features), 0, (-1, LENGTH))
    earlier = torch.arange(LENGTH)[:, None] - torch.arange(1, PAST + 1)
    known = (earlier >= 0).float().repeat(len(memory), 1)
    past = memory[:, earlier.clamp(min=0)].flatten(0, 1)
    values = features, past, known, clips.boxes.flatten(0, 1), clips.scores.flatten(0, 1)
    return dict(zip(INPUTS, values, strict=True))


def _example(network: LesionBranch, recipe: Recipe, batch: Batch) -> list[Tensor]:
    """The candidates that the appliance would find in one frame of each clip."""
    outputs, count = network.eval()(normalised(batch.pictures)), len(batch.pictures)
    boxes, wanted = torch.zeros(2, count, CANDIDATES, 4)
    scores, taught = torch.zeros(2, count, CANDIDATES)
    for row in range(count):
        maps = {name: values[row : row + 1].numpy() for name, values in outputs.items()}
        found = [
            x for x in decode_lesions(maps, recipe.lesions) if x.label in recipe.over_time.lesions
        ]
        labels = batch.labels[row].clone()
        for slot, lesion in enumerate(found[:CANDIDATES]):
            label = recipe.lesions.index(lesion.label)
            boxes[row, slot], scores[row, slot] = torch.tensor(lesion.box), lesion.score
            overlaps = box_overlap(boxes[row, slot], batch.boxes[row])[0] * (labels == label)
            if right := overlaps.max() >= MARK_OVERLAP:
                wanted[row, slot] = batch.boxes[row, overlaps.argmax()]
                labels[overlaps.argmax()] = -1
            taught[row, slot] = right | batch.searched[row, label]
    return [outputs["features"].half(), boxes, scores, wanted, taught]
