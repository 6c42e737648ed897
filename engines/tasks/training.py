"""Trains a task's network, and finds the temperature that makes its confidence honest."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from torch import Tensor
from torch.nn import functional as F

from appliance.errors import UserError
from appliance.geometry import Array, shrink
from appliance.inference.heads import graph_input
from appliance.inference.task_network import crop
from appliance.terminal import track
from engines.data.pose import Pose
from engines.data.prepare import damped_weights
from engines.tasks.network import ActivationNetwork, level_logits
from engines.tasks.recipe import TaskRecipe
from engines.tasks.samples import Sample
from engines.training.loop import TrainingLoop, bfloat16_where_quick


def read_pictures(samples: Sequence[Sample], side: int) -> Tensor:
    crops = (crop(*sample.open()) for sample in track(samples, "Reading"))
    return torch.from_numpy(np.concatenate([graph_input(shrink(c, (side, side))) for c in crops]))


def fit(
    recipe: TaskRecipe, samples: Sequence[Sample], pictures: Tensor, device: torch.device
) -> ActivationNetwork:
    if missing := set(recipe.classes) - {sample.label for sample in samples}:
        raise UserError(f"no {min(missing)} picture is left to train on; add more groups of it")
    torch.manual_seed(recipe.seed)
    network = ActivationNetwork(recipe).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    rates = recipe.learning_rate, recipe.learning_rate * recipe.encoder_rate
    groups = [
        {"params": part.parameters(), "lr": rate}
        for part, rate in zip((network.heads, network.encoder), rates, strict=True)
    ]
    labels, weights = torch.from_numpy(labels_of(samples, recipe)), _balanced(samples)

    def loss(_: int) -> Tensor:
        drawn = torch.multinomial(weights, recipe.batch, replacement=True)
        batch, truth = _varied(pictures[drawn].to(device)), labels[drawn].to(device)
        with bfloat16_where_quick(device):
            logits = level_logits(network.class_maps(batch))
        # Each resolution must find the class by itself, as well as all of them together.
        each = F.cross_entropy(logits.flatten(0, 1), truth.repeat(len(logits)))
        return each + F.cross_entropy(logits.sum(0), truth, label_smoothing=0.05)

    optimiser = torch.optim.AdamW(groups, weight_decay=0.05)
    TrainingLoop(optimiser, recipe.steps, loss).run(f"Training on {device.type}")
    trained: ActivationNetwork = network.cpu().eval()
    return trained


@torch.no_grad()
def logits_of(network: ActivationNetwork, pictures: Tensor) -> Array:
    return torch.cat([network(batch)[0] for batch in pictures.split(16)]).numpy()  # type: ignore[no-untyped-call]


def labels_of(samples: Sequence[Sample], recipe: TaskRecipe) -> Array:
    return np.array([recipe.classes.index(sample.label) for sample in samples])


def temperature_for(logits: Array, labels: Array) -> float:
    """From pictures that the network did not train on."""
    # Platt's targets: a few pictures, all right, are no ground for certainty.
    doubt = 1 / (len(labels) + 2)
    targets = np.eye(logits.shape[1])[labels] * (1 - doubt) + doubt / logits.shape[1]

    def surprise(power: float) -> float:
        return float(-(targets * log_softmax(logits / np.exp(power), axis=1)).sum())

    return float(np.exp(minimize_scalar(surprise, bounds=(-2, 5), method="bounded").x))


def _balanced(samples: Sequence[Sample]) -> Tensor:
    """Classes come up alike, and a much photographed patient does not fill one."""
    weights = damped_weights([sample.group for sample in samples])
    for label in {sample.label for sample in samples}:
        members = torch.tensor([sample.label == label for sample in samples])
        weights[members] /= weights[members].sum()
    return weights


def _varied(pictures: Tensor) -> Tensor:
    count, side = pictures.shape[:2]

    def between(low: float, high: float, *shape: int) -> Tensor:
        return torch.empty(count, *shape, device=pictures.device).uniform_(low, high)

    span = between(0.55, 1.0)
    angle = between(0, 4).floor() * torch.pi / 2 + between(-1, 1) * (1 - span)
    shift = between(-1, 1, 2) * (1 - span)[:, None] * 0.7
    pose = Pose(angle, span * between(-1, 1).sign(), span, shift)
    seen = pose.of_images(pictures.permute(0, 3, 1, 2) / 255, side)
    # Colour and contrast tell patients apart far better than they tell classes apart.
    seen = seen.clamp(1e-4, 1) ** between(0.75, 1.3, 1, 1, 1) * between(0.8, 1.2, 1, 1, 1)
    seen = torch.lerp(seen.mean(1, keepdim=True), seen, between(0, 1.2, 1, 1, 1))
    seen = seen * between(-0.22, 0.22, 3, 1, 1).exp()
    seen = torch.lerp(seen.mean((2, 3), keepdim=True), seen, between(-0.6, 0.6, 1, 1, 1).exp())
    return (seen.clamp(0, 1) * 255).permute(0, 2, 3, 1)
