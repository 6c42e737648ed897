"""A network's weights as a pack carries them, for training to start from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from appliance import bundled
from appliance.errors import UserError
from appliance.inference.manifest import WEIGHTS, Manifest
from appliance.inference.pack import PackFiles, damaged, read_pack
from engines.data.recipe import Architecture
from engines.training.network import LesionBranch, Network, SceneBranch, site_terms

_LESION_HEADS = ("scores", "extents", "outlines")


def half_precision_weights(network: Network) -> bytes:
    return save(
        {
            name: (values.half() if values.is_floating_point() else values).contiguous()
            for name, values in network.state_dict().items()
        }
    )


@dataclass(frozen=True)
class StartingPack:
    """Classes are matched by name. One that this pack lacks keeps its random weights."""

    pack: PackFiles[Manifest]
    weights: dict[str, Tensor]

    def fill_scene(self, branch: SceneBranch, sites: Sequence[str], factorised: bool) -> None:
        # A site's own term comes first, whether or not there are shared ones after it.
        theirs = list(site_terms(self.pack.manifest.sites, True))
        theirs = theirs[: len(self.weights["scene.factors"])]
        self._fill(branch, "scene", ["site"], list(site_terms(sites, factorised)), theirs)

    def fill_lesions(self, branch: LesionBranch, labels: Sequence[str]) -> None:
        self._fill(branch, "lesions", _LESION_HEADS, labels, self.pack.manifest.lesions)

    def _fill(
        self,
        branch: nn.Module,
        prefix: str,
        heads: Sequence[str],
        ours: Sequence[str],
        theirs: Sequence[str],
    ) -> None:
        for name, values in branch.state_dict().items():
            given = self.weights.get(f"{prefix}.{name}")
            if name == "factors":
                continue
            by_class = name.split(".")[0] in heads
            if given is None or given.shape[by_class:] != values.shape[by_class:]:
                raise UserError(
                    f"the weights of {self.pack.folder} do not fit this network at {name}; "
                    "give [network] the pyramid_channels of that pack's recipe"
                )
            if not by_class:
                values.copy_(given)
                continue
            rows = dict(zip(theirs, given.chunk(len(theirs)), strict=True))
            for label, own in zip(ours, values.chunk(len(ours)), strict=True):
                own.copy_(rows.get(label, own))


def starting_pack(plan: Architecture) -> StartingPack | None:
    if plan.start_from is None:
        return None
    folder = bundled.STARTER_PACK if plan.start_from == "starter" else Path(plan.start_from)
    pack = read_pack(folder, Manifest)
    if WEIGHTS not in pack.files:
        raise UserError(f"the pack at {folder} has no {WEIGHTS}; start from one of format 2")
    if pack.manifest.backbone != plan.backbone:
        raise UserError(
            f"the pack at {folder} has the backbone {pack.manifest.backbone}; give [network] that"
        )
    try:
        return StartingPack(pack, load(pack.files[WEIGHTS]))
    except SafetensorError as error:
        raise damaged(folder, f"{WEIGHTS} cannot be read ({error})") from error
