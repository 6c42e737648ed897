"""Temporal RoI Align (Krenzer et al., 2022), looking only backwards.

Each cell of a candidate box finds its most similar points in every remembered frame. Attention
fuses what it found across those frames, and the fused cells correct the box and its score.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

PAST = 6
CANDIDATES = 4
_CELLS = 3
_SIMILAR_POINTS = 4
_POOL = 2
_KEY, _VALUE, _WIDTH, _HEADS = 24, 24, 32, 4


class TemporalAttention(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.describe = nn.Conv2d(channels, _KEY + _VALUE, 1)
        self.own = nn.Linear(channels + _VALUE, _WIDTH)
        self.found = nn.Linear(2 * _VALUE + 4, _WIDTH)
        self.query = nn.Linear(_WIDTH, _WIDTH)
        self.key_and_value = nn.Linear(_WIDTH, 2 * _WIDTH)
        self.cell = nn.Linear(2 * _WIDTH, _WIDTH // 2)
        self.judge = nn.Linear(_CELLS**2 * _WIDTH // 2, 2 * _WIDTH)
        self.prior = nn.Linear(3, 2 * _WIDTH)
        self.correct = nn.Linear(2 * _WIDTH, 5)
        for parameter in self.correct.parameters():  # it starts by changing nothing
            nn.init.zeros_(parameter)

    def remember(self, features: Tensor) -> Tensor:
        """What the ring keeps of a frame: for each point, a unit key and a value."""
        return self._keyed(self.describe(F.avg_pool2d(features, _POOL)).flatten(2).mT)

    def forward(
        self, features: Tensor, past: Tensor, known: Tensor, boxes: Tensor, scores: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """`known` says which of the `past` frames count. Boxes are in fractions of the picture."""
        count, candidates = scores.shape
        corner, size = boxes[..., :2], (boxes[..., 2:] - boxes[..., :2]).clamp(min=0.01)
        places = (corner[:, :, None] + size[:, :, None] * _grid(_CELLS)).flatten(1, 2)
        cells = F.grid_sample(features, 2 * places[:, :, None] - 1, align_corners=False)
        keys, values = torch.split(self._keyed(self.describe(cells)[..., 0].mT), [_KEY, _VALUE], -1)

        own = F.relu(self.own(torch.cat([cells[..., 0].mT, values], -1)))
        found = F.relu(self.found(_gather_similar(keys, values, places, past)))
        fused = self._fuse(own, found, known)

        summary = F.relu(self.cell(torch.cat([own, fused], -1))).reshape(count, candidates, -1)
        logits = scores.clamp(0.01, 0.99)[..., None]
        logits = (logits / (1 - logits)).log()
        hidden = self.judge(F.dropout(summary, 0.2, self.training))
        change = self.correct(F.relu(hidden + self.prior(torch.cat([logits, size], -1))))
        moved = boxes + 0.3 * change[..., 1:].tanh() * torch.cat([size, size], -1)
        return (
            self.remember(features),
            moved.clamp(0, 1),
            (logits + change[..., :1]).sigmoid()[..., 0],
        )

    def _fuse(self, own: Tensor, found: Tensor, known: Tensor) -> Tensor:
        """Multi-head attention from each cell over itself and its match in each known frame."""
        tokens = torch.cat([own[:, None], found], 1)  # picture, frame, cell, channel
        keys, values = (
            part.unflatten(-1, (_HEADS, -1)) for part in self.key_and_value(tokens).chunk(2, -1)
        )
        query = self.query(own)[:, None].unflatten(-1, (_HEADS, -1))
        hidden = (F.pad(known, (1, 0), value=1) - 1)[..., None, None, None] * 1e4
        weights = ((query * keys).sum(-1, keepdim=True) * keys.shape[-1] ** -0.5 + hidden).softmax(
            1
        )
        return torch.sum(weights * values, 1).flatten(2)

    @staticmethod
    def _keyed(points: Tensor) -> Tensor:
        keys, values = torch.split(points, [_KEY, _VALUE], -1)
        return torch.cat([F.normalize(keys, dim=-1, eps=1e-3), F.relu(values)], -1)


def _gather_similar(keys: Tensor, values: Tensor, places: Tensor, past: Tensor) -> Tensor:
    """For each past frame and cell: what its most similar points held, and how far off they lay."""
    count, frames, points, _ = past.shape
    likeness, nearest = (keys[:, None] @ past[..., :_KEY].mT).topk(_SIMILAR_POINTS)
    weights = (8 * likeness).softmax(-1)[..., None]
    first_rows = torch.arange(count * frames).view(count, frames, 1, 1) * points
    held = (weights * F.embedding(first_rows + nearest, past.flatten(0, 2))[..., _KEY:]).sum(-2)
    lay = (weights * F.embedding(nearest, _grid(round(points**0.5)))).sum(-2)
    offset = 4 * (lay - places[:, None])
    closeness = torch.cat([likeness[..., :1], (-offset.square().sum(-1, keepdim=True)).exp()], -1)
    return torch.cat([held, (held - values[:, None]).abs(), offset, closeness], -1)


def _grid(side: int) -> Tensor:
    """The centres of a square's cells, row by row, as x and y from 0 to 1."""
    steps = (torch.arange(side) + 0.5) / side
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1).view(-1, 2)
