"""Trains the text finder on the two CC BY sets, with lettering of our own laid over them."""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from appliance.capture.stills import read_still
from appliance.geometry import Image
from appliance.privacy.redaction import FINDER_SIDE
from appliance.spreadsheet import read_table
from engines.data.example import REPORTING_FOLD
from engines.quantization.export import one_picture, to_onnx
from engines.text_finder.lettering import line_of_text, overprint, typefaces
from engines.training.loop import TrainingLoop
from engines.training.network import normalised

_CROP, _STRIDE, _BATCH = 192, 8, 24
# The part of each set's width that carries no processor text of its own.
_SETS = {"gastric-polyps": (0.0, 1.0), "polypgen": (0.36, 0.86)}


class TextFinder(nn.Module):
    """From a BGR picture to a logit for each 8-pixel cell."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            _block(3, 16, 2), _block(16, 24, 2), _block(24, 32, 2), _block(32, 32)
        )
        self.coarse = nn.Sequential(_block(32, 48, 2), _block(48, 48), _block(48, 32, dilation=2))
        self.decide = nn.Sequential(_block(32, 32), nn.Conv2d(32, 1, 1))

    def forward(self, picture: Tensor) -> Tensor:
        fine = self.fine(normalised(picture))
        logits: Tensor = self.decide(fine + F.interpolate(self.coarse(fine), scale_factor=2))
        return logits[:, 0]


def _block(depth_in: int, depth_out: int, stride: int = 1, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(depth_in, depth_out, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(depth_out), nn.ReLU())


def backgrounds(data_folder: Path) -> list[list[Image]]:
    """Text-free pictures from outside fold 0, a list for each set."""
    sets = []
    for name, (start, end) in _SETS.items():
        rows = read_table(data_folder / name / "index.csv", "file", "fold")
        files = [row["file"] for row in rows if int(row["fold"]) != REPORTING_FOLD]
        stills = (read_still(data_folder / name / file) for file in files)
        sets.append([s[:, round(start * s.shape[1]) : round(end * s.shape[1])] for s in stills])
    return sets


def train_text_finder(sets: list[list[Image]], steps: int) -> TextFinder:
    rng, fonts = np.random.default_rng(0), typefaces()
    torch.manual_seed(0)
    lines = [line_of_text(fonts, rng) for _ in range(min(6000, 20 * steps))]
    network = TextFinder().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), 4e-3, weight_decay=0.02)

    def loss(_: int) -> Tensor:
        samples = [_example(sets[slot % len(sets)], lines, rng) for slot in range(_BATCH)]
        pictures, masks = (torch.from_numpy(np.stack(part)) for part in zip(*samples, strict=True))
        wanted = F.avg_pool2d(masks[:, None] / 255, _STRIDE)[:, 0]
        return F.binary_cross_entropy_with_logits(network(pictures), (3 * wanted).clamp(max=1))

    TrainingLoop(optimiser, steps, loss).run("Training the text finder")
    trained: TextFinder = network.eval()
    return trained


def text_finder_graph(network: TextFinder) -> bytes:
    graph: bytes = to_onnx(
        nn.Sequential(network, nn.Sigmoid()), one_picture(FINDER_SIDE), ["text"]
    ).SerializeToString()
    return graph


def _example(
    stills: list[Image], lines: list[Image], rng: np.random.Generator
) -> tuple[Image, Image]:
    still = stills[rng.integers(len(stills))]
    centre = rng.uniform(0.2, 0.8, 2) * still.shape[1::-1]
    view = cv2.getRotationMatrix2D(tuple(centre), rng.uniform(0, 360), rng.uniform(0.55, 1.3))
    view[:, 2] = view[:, 2] + _CROP / 2 - centre
    picture = cv2.warpAffine(still, view, (_CROP, _CROP))
    mixing = np.eye(3) * rng.uniform(0.6, 1.25) + rng.normal(0, rng.choice((0.04, 0.2)), (3, 3))
    picture = cv2.transform(picture, mixing)
    if rng.random() < 0.4:
        _add_glints(picture, rng)
    written = np.zeros((_CROP, _CROP), np.uint8)
    for _ in range(rng.choice(3, p=(0.3, 0.55, 0.15))):
        written |= overprint(picture, lines, rng)
    if rng.random() < 0.3:
        picture = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.4, 0.9))
    _, compressed = cv2.imencode(
        ".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 99))]
    )
    return np.asarray(cv2.imdecode(compressed, cv2.IMREAD_COLOR)), written


def _add_glints(picture: Image, rng: np.random.Generator) -> None:
    """Wet mucosa sparkles in small white strokes, which is what is most easily taken for text."""

    def noise(across: int, down: int) -> Image:
        coarse = rng.standard_normal((down, across), np.float32)
        return cv2.resize(coarse, (_CROP, _CROP), interpolation=cv2.INTER_CUBIC)

    field = noise(*rng.integers(25, 110, 2)) + noise(16, 16) / 2 + 0.8 * noise(4, 4)
    turn = cv2.getRotationMatrix2D((_CROP / 2, _CROP / 2), rng.uniform(0, 180), 1)
    shine = ((cv2.warpAffine(field, turn, (_CROP, _CROP)) - rng.uniform(2, 3)) * 4).clip(0, 1)
    picture[:] = cv2.blendLinear(np.full_like(picture, 255), picture, shine, 1 - shine)
