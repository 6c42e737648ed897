"""A network's weights as a pack carries them, for training to start from."""

from collections.abc import Mapping, Sequence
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
from engines.training.network import LesionBranch, SceneBranch, has_fixed_size, site_terms

_LESION_HEADS = ("scores", "extents", "outlines")
_FIRST_LAYERS = ("conv_stem", "bn1", "blocks.0")


def half_precision_weights(weights: Mapping[str, Tensor]) -> bytes:
    return save(
        {
            name: (values.half() if values.is_floating_point() else values).cpu().contiguous()
            for name, values in weights.items()
        }
    )


@dataclass(frozen=True)
class StartingPack:
    """Classes are matched by name. One that this pack lacks keeps its random weights."""

    pack: PackFiles[Manifest]
    weights: dict[str, Tensor]

    @property
    def architecture(self) -> Architecture:
        """To carry on training with. The first layers of our own backbone need no more."""
        manifest, usual = self.pack.manifest, Architecture()
        return Architecture(
            backbone=manifest.backbone,
            pretrained=False,
            frozen=_FIRST_LAYERS if manifest.backbone == usual.backbone else (),
            input_size=manifest.input_size,
            scene_size=manifest.input_size
            if has_fixed_size(manifest.backbone)
            else usual.scene_size,
            pyramid_channels=len(self.weights["lesions.tower.0.weight"]),
        )

    def fill_scene(self, branch: SceneBranch, sites: Sequence[str], factorised: bool) -> None:
        manifest = self.pack.manifest
        theirs = manifest.adaptation.first_sites if manifest.adaptation else manifest.sites
        self._fill_sites(branch, "scene", list(site_terms(sites, factorised)), theirs)

    def fill_sites(self, branch: SceneBranch, sites: Sequence[str]) -> None:
        """From the part that a unit last taught, if there is one."""
        adaptation = self.pack.manifest.adaptation
        if adaptation and adaptation.site_weights:
            self._fill_sites(
                branch, "sites", list(site_terms(sites, True)), adaptation.site_weights
            )
        else:
            self.fill_scene(branch, sites, True)

    def fill_lesions(self, branch: LesionBranch, labels: Sequence[str]) -> None:
        manifest = self.pack.manifest
        theirs = manifest.adaptation.lesion_weights if manifest.adaptation else manifest.lesions
        self._fill(branch, "lesions", _LESION_HEADS, labels, theirs)

    def _fill_sites(
        self, branch: SceneBranch, prefix: str, terms: Sequence[str], theirs: Sequence[str]
    ) -> None:
        # A site's own term comes first, whether or not there are shared ones after it.
        their_terms = list(site_terms(theirs, True))[: len(self.weights[f"{prefix}.factors"])]
        self._fill(branch, prefix, ["site"], terms, their_terms)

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
    start = weights_of(read_pack(folder, Manifest))
    if (backbone := start.pack.manifest.backbone) != plan.backbone:
        raise UserError(f"the pack at {folder} has the backbone {backbone}; give [network] that")
    return start


def weights_of(pack: PackFiles[Manifest]) -> StartingPack:
    folder = pack.folder
    if WEIGHTS not in pack.files:
        raise UserError(f"the pack at {folder} has no {WEIGHTS}; start from one of format 2")
    try:
        return StartingPack(pack, load(pack.files[WEIGHTS]))
    except SafetensorError as error:
        raise damaged(folder, f"{WEIGHTS} cannot be read ({error})") from error
