"""Trains what follows the patch CNN: the RACNN, and the random forest on its summed scores."""

from collections.abc import Sequence

import numpy as np
import torch
from onnx import TensorProto, helper
from sklearn.ensemble import RandomForestClassifier
from torch.nn import functional as F

from appliance.clinical.histology import TIERS
from appliance.geometry import Array
from appliance.inference.backend import CpuBackend
from appliance.slides.model import FEATURES, WINDOW, region_scores, summed, window
from appliance.terminal import track
from engines.quantization.export import to_onnx
from engines.slides.maps import FeatureMap, Jitter
from engines.slides.networks import RegionNetwork
from engines.slides.recipe import RegionSchedule
from engines.slides.specimens import UNLABELLED
from engines.training.loop import TrainingLoop

_BATCH, _CROP = 64, 7
_LEARNING_RATE = 3e-3


def fit_regions(maps: Sequence[FeatureMap], plan: RegionSchedule, seed: int) -> bytes:
    """Each square that it learns from lies about a labelled tile, of each tier in turn."""
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    network, jitter = RegionNetwork(plan.context), Jitter(maps, plan.jitter, random)
    optimiser = torch.optim.AdamW(network.parameters(), _LEARNING_RATE, weight_decay=0.05)
    holding = [[m for m in maps if (m.labels == tier).any()] for tier in range(len(TIERS))]

    def square(tier: int) -> FeatureMap:
        found = holding[tier][random.integers(len(holding[tier]))]
        top, left = random.choice(np.argwhere(found.labels == tier)) - _CROP // 2
        features, tissue, labels = (
            window(layer, top, left, _CROP)
            for layer in (found.features, found.tissue, found.labels)
        )
        labels[tissue == 0] = UNLABELLED
        return jitter(FeatureMap(features, tissue, labels, tier, found.group))

    def loss(step: int) -> torch.Tensor:
        squares = [square(number % len(TIERS)) for number in range(step, step + _BATCH)]
        features, tissue, labels = (
            torch.from_numpy(np.stack([getattr(found, name) for found in squares]))
            for name in ("features", "tissue", "labels")
        )
        logits = network.logits(features, tissue)
        losses = F.cross_entropy(logits, labels, ignore_index=UNLABELLED, reduction="none")
        # Each tier in a square counts alike, or a lone field or a small focus would not count.
        alike = (labels.flatten(1)[:, :, None] == labels.flatten(1)[:, None]).sum(2)
        mean: torch.Tensor = (losses.flatten(1) / alike).sum(1).mean()
        return mean

    TrainingLoop(optimiser, plan.steps, loss).run("Training the RACNN")
    inputs = {
        "features": torch.zeros(1, WINDOW, WINDOW, FEATURES),
        "tissue": torch.zeros(1, WINDOW, WINDOW),
    }
    graph: bytes = to_onnx(network, inputs, ["scores"]).SerializeToString()
    return graph


def fit_forest(
    maps: Sequence[FeatureMap], regions: bytes, plan: RegionSchedule, seed: int
) -> bytes:
    racnn, jitter = CpuBackend(regions), Jitter(maps, plan.jitter, np.random.default_rng(seed))
    repeats = -(-plan.mosaics // len(maps))  # a few slides are each seen under many jitters
    sums = [
        summed(region_scores(racnn, jitter(found).features, found.tissue), found.tissue)
        for found in track([*maps] * repeats, "Summing")
    ]
    forest = RandomForestClassifier(
        plan.trees, min_samples_leaf=plan.leaf, class_weight="balanced", random_state=seed
    )
    return forest_graph(forest.fit(sums, [found.tier for found in maps] * repeats))


def forest_graph(forest: RandomForestClassifier) -> bytes:
    """As one ONNX operator, so that a pack holds no pickle."""
    trees = [estimator.tree_ for estimator in forest.estimators_]
    tree_ids = np.concatenate([np.full(tree.node_count, n) for n, tree in enumerate(trees)])
    node_ids = np.concatenate([np.arange(tree.node_count) for tree in trees])

    def joined(name: str) -> Array:
        return np.concatenate([getattr(tree, name) for tree in trees])

    leaves, votes, tiers = joined("children_left") < 0, joined("value")[:, 0], len(TIERS)
    # A threshold that rounded up to 32 bits would let the next value through.
    exact, rounded = joined("threshold"), joined("threshold").astype(np.float32)
    thresholds = np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded)
    node = helper.make_node(
        "TreeEnsembleRegressor",
        ["sums"],
        ["probabilities"],
        domain="ai.onnx.ml",
        aggregate_function="AVERAGE",
        n_targets=tiers,
        nodes_treeids=tree_ids.tolist(),
        nodes_nodeids=node_ids.tolist(),
        nodes_modes=np.where(leaves, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=joined("feature").clip(0).tolist(),
        nodes_values=thresholds.tolist(),
        nodes_truenodeids=joined("children_left").clip(0).tolist(),
        nodes_falsenodeids=joined("children_right").clip(0).tolist(),
        target_treeids=tree_ids[leaves].repeat(tiers).tolist(),
        target_nodeids=node_ids[leaves].repeat(tiers).tolist(),
        target_ids=list(range(tiers)) * int(leaves.sum()),
        target_weights=(votes / votes.sum(1, keepdims=True))[leaves].ravel().tolist(),
    )
    graph = helper.make_graph(
        [node],
        "forest",
        [helper.make_tensor_value_info("sums", TensorProto.FLOAT, (1, forest.n_features_in_))],
        [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, (1, tiers))],
    )
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", 3)]
    model: bytes = helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
    return model
