"""Temporal RoI Align (Krenzer et al., 2022), looking only backwards.

Each cell of a candidate box finds its most similar points in every remembered frame. Attention
fuses what it found across those frames, and the fused cells correct the box and its score.

Features decide only which points match. What a point brings is the frozen detector's own reading
of it: given the features themselves, attention did worse than single frames on unseen lesions.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from engines.training.network import LesionBranch

PAST = 6
CANDIDATES = 4
_CELLS = 3
_SIMILAR_POINTS = 4
_KEY, _WIDTH, _HEADS = 24, 16, 4
_READING = 6  # a score, being inside an outline, and the reach to each edge of a box
_DISTANCE_COST = 3.0


class TemporalAttention(nn.Module):
    def __init__(self, detector: LesionBranch, labels: Sequence[int]) -> None:
        super().__init__()
        self.key = nn.Conv2d(detector.scores.in_channels, _KEY, 1)
        self.read = _heads_of(detector, labels)
        self.own = nn.Linear(_READING, _WIDTH)
        self.found = nn.Linear(_READING + 4, _WIDTH)
        self.query = nn.Linear(_WIDTH, _WIDTH)
        self.key_and_value = nn.Linear(_WIDTH, 2 * _WIDTH)
        self.cell = nn.Linear(2 * _WIDTH, _WIDTH)
        self.judge = nn.Linear(2 * _WIDTH + 1, 2 * _WIDTH)
        self.rescore, self.move = nn.Linear(2 * _WIDTH, 1), nn.Linear(_WIDTH, 4)
        for parameter in (*self.rescore.parameters(), *self.move.parameters()):
            nn.init.zeros_(parameter)  # it starts by changing nothing

    def remember(self, features: Tensor) -> Tensor:
        """What the ring keeps of a frame: at every other point, a unit key and a reading."""
        return torch.cat(self._describe(F.avg_pool2d(features, 2), features.shape[-1]), -1)

    def forward(
        self, features: Tensor, past: Tensor, known: Tensor, boxes: Tensor, scores: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """`known` says which of the `past` frames count. Boxes are in fractions of the picture."""
        sizes = (boxes[..., 2:] - boxes[..., :2]).clamp(min=0.01)
        # Cells keep to a box's middle half, where the detector was taught its edges.
        places = boxes[:, :, None, :2] + sizes[:, :, None] * (0.25 + _grid(_CELLS) / 2)
        cells = F.grid_sample(features, 2 * places - 1, align_corners=False)
        keys, readings = self._describe(cells, features.shape[-1])
        sizes, places = torch.cat([sizes, sizes], -1), places.flatten(1, 2)
        held, likeness, distance = _gather_similar(keys, places, past)

        # From here, axis 1 is the frame, and this one comes first.
        readings = torch.cat([readings[:, None], held], 1)
        reach = torch.cat([-readings[..., 2:4], readings[..., 4:]], -1)
        edges = torch.unflatten(
            (reach + places.repeat(1, 1, 2)[:, None]).clamp(0, 1), 2, (-1, _CELLS**2)
        )
        votes = ((edges - boxes[:, None, :, None]) / sizes[:, None, :, None]).flatten(2, 3)
        readings = torch.cat([readings[..., :2], votes.clamp(-1, 1)], -1)
        now, then = readings[:, :1], readings[:, 1:]
        match = (
            then[..., :1] - now[..., :1],
            3 * (1 - likeness),
            distance.clamp(max=2),
            (-distance.square()).exp(),
        )
        own, found = F.relu(self.own(now)), F.relu(self.found(torch.cat([then, *match], -1)))
        fused = torch.cat([own[:, 0], self._fuse(own, found, known)], -1)
        fused = torch.unflatten(F.relu(self.cell(fused)), 1, (-1, _CELLS**2))

        logits, mean = scores.logit(0.01)[..., None], fused.mean(2)
        change = self.rescore(F.relu(self.judge(torch.cat([mean, fused.amax(2), logits], -1))))
        moved = boxes + 0.3 * self.move(mean).tanh() * sizes
        return self.remember(features), moved.clamp(0, 1), (logits + change).sigmoid()[..., 0]

    def _describe(self, features: Tensor, side: int) -> tuple[Tensor, Tensor]:
        """Each point's key, and its reading by the label that scores highest there."""
        keys = F.normalize(self.key(features).flatten(2).mT, dim=-1, eps=1e-3)
        by_label = torch.unflatten(self.read(features).flatten(2).mT, -1, (-1, _READING))
        raw = (by_label * by_label[..., :1].softmax(-2)).sum(-2)
        reach = raw[..., 2:].clamp(max=4).exp() / side
        return keys, torch.cat([3 * raw[..., :2].sigmoid(), reach], -1)

    def _fuse(self, own: Tensor, found: Tensor, known: Tensor) -> Tensor:
        """Multi-head attention from each cell over itself and its match in each known frame."""
        tokens = self.key_and_value(torch.cat([own, found], 1))
        keys, values = (part.unflatten(-1, (_HEADS, -1)) for part in tokens.chunk(2, -1))
        query = self.query(own).unflatten(-1, (_HEADS, -1)) * keys.shape[-1] ** -0.5
        hidden = (F.pad(known, (1, 0), value=1) - 1)[..., None, None, None] * 1e4
        weights = ((query * keys).sum(-1, keepdim=True) + hidden).softmax(1)
        return torch.sum(weights * values, 1).flatten(2)


def _heads_of(detector: LesionBranch, labels: Sequence[int]) -> nn.Module:
    """The detector's last layers for these labels, as one frozen convolution."""
    heads = nn.Conv2d(detector.scores.in_channels, _READING * len(labels), 1).requires_grad_(False)
    layers = (detector.scores, 1), (detector.outlines, 1), (detector.extents, 4)
    for name, values in heads.state_dict().items():
        rows = [
            layer.state_dict()[name][n * label :][:n] for label in labels for layer, n in layers
        ]
        values.copy_(torch.cat(rows))
    return heads


def _gather_similar(keys: Tensor, places: Tensor, past: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each past frame and cell: its likest points' reading, their likeness and how far off."""
    count, frames, points, _ = past.shape
    grid = _grid(round(points**0.5))
    squared = places.square().sum(-1, keepdim=True) - 2 * places @ grid.T + grid.square().sum(-1)
    likeness = keys[:, None] @ past[..., :_KEY].mT - _DISTANCE_COST * squared[:, None]
    likeness, nearest = likeness.topk(_SIMILAR_POINTS)
    weights = (8 * likeness).softmax(-1)[..., None]
    first_rows = torch.arange(count * frames).view(count, frames, 1, 1) * points
    held = (weights * F.embedding(first_rows + nearest, past.flatten(0, 2))[..., _KEY:]).sum(-2)
    offset = (weights * F.embedding(nearest, grid)).sum(-2) - places[:, None]
    return held, likeness[..., :1], 4 * (offset.square().sum(-1, keepdim=True) + 1e-6).sqrt()


def _grid(side: int) -> Tensor:
    """The centres of a square's cells, row by row, as x and y from 0 to 1."""
    steps = (torch.arange(side) + 0.5) / side
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1).view(-1, 2)
