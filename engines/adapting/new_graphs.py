"""An adapted pack's live graphs: the old ones, with the new parts quantized and joined on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from appliance.capture.screen import Picture
from appliance.clinical.anatomy import SITE_REGIONS
from appliance.inference.backend import CpuBackend
from appliance.inference.class_agreement import key_frames
from appliance.inference.engine import Engine
from appliance.inference.manifest import LIVE_GRAPH, Manifest, graph_name_at
from appliance.inference.pack import PackFiles
from engines.adapting.joining import JoinedGraph
from engines.adapting.labelled import teaches_sites
from engines.adapting.parts import Part
from engines.data.example import Example
from engines.data.vocabulary import CLASSES
from engines.evaluation.cases import small_pictures
from engines.quantization.quantize import LEAST_AGREEMENT, quantize
from engines.quantization.rounding import half_precision

_FEWEST_COMPARED, _MOST_COMPARED = 200, 500
_FLOAT_LAYER_STEPS = (0, 6)
_MOSTLY, _LOSING_ODDS, _LEAST_DISCOUNT = 0.97, 0.5, 0.14


class NewGraphs:
    def __init__(self, base: PackFiles[Manifest], sites: Part | None, lesions: Part | None) -> None:
        self._base, old = base, base.manifest
        self._parts = {name: p for name, p in (("sites", sites), ("lesions", lesions)) if p}
        self.files: dict[str, bytes] = {}
        self._discount = 1.0
        taught, labels = sites.classes if sites else (), lesions.classes if lesions else ()
        earlier = old.adaptation.taught_sites if old.adaptation else ()
        # An earlier site part stays in the graph only if it knows a class that this one does not.
        self._from_first = {*earlier} <= {*taught}
        self._old_sites = (
            old.adaptation.first_sites if old.adaptation and self._from_first else old.sites
        )
        self.taught_sites = tuple(site for site in CLASSES["site"] if site in {*earlier, *taught})
        self.sites = (*old.sites, *(site for site in taught if site not in old.sites))
        # A label that is off is not worth the time of a second lesion branch.
        kept = [name for name in old.lesions if not labels or name in old.abilities.lesions]
        self.labels = tuple(dict.fromkeys([*kept, *labels]))
        self.keeps_attention = not labels or (
            "attention" in old.over_time.method and {*old.over_time.lesions} <= {*kept} - {*labels}
        )
        self.replaced = (*("regions", "stations") * bool(sites), *labels)
        """The outputs whose old evidence no longer holds."""

    def quantize(self, manifest: Manifest, examples: Sequence[Example]) -> Manifest:
        """Makes `files`. A part that INT8 changes too much stays in float."""
        pictures, side = _pictures(examples, manifest.input_size), manifest.input_size
        self._discount = self._discount_for(examples, side)
        graphs = {name: part.graph.SerializeToString() for name, part in self._parts.items()}
        figures = {"agreement": 1.0, "frames": len(pictures), "float_layers": 0.0}
        for name, part in self._parts.items():

            def whole(graph: bytes, name: str = name) -> bytes:
                return self._joined(LIVE_GRAPH, graphs | {name: graph})

            found = quantize(
                part.graph, manifest, pictures, key_frames(side), whole, _FLOAT_LAYER_STEPS
            )
            if found.agreement >= LEAST_AGREEMENT:
                graphs[name] = found.graph
                figures["agreement"] = min(figures["agreement"], round(found.agreement, 4))
                figures["float_layers"] += found.float_layers
            else:
                figures["float_layers"] += sum(n.op_type == "Conv" for n in part.graph.graph.node)
        self.files[LIVE_GRAPH] = self._joined(LIVE_GRAPH, graphs)
        if (half := graph_name_at(LIVE_GRAPH, "fp16")) in self._base.files:
            halves = {name: half_precision(part.graph) for name, part in self._parts.items()}
            self.files[half] = self._joined(half, halves)
        return manifest.model_copy(update={"quantization": figures})

    def _discount_for(self, examples: Sequence[Example], side: int) -> float:
        """Regions with no labels give way only as far as the old pack wrongly saw them here."""
        taught = self._parts["sites"].classes if "sites" in self._parts else self.sites
        old = self._base.manifest
        if not (untaught := [site for site in old.sites if site in SITE_REGIONS.keys() - taught]):
            return 1.0
        engine = Engine(old, CpuBackend(self._base.files[LIVE_GRAPH]))
        pictures = _pictures([*filter(teaches_sites, examples)], side)
        chances = (engine.read(picture.pixels).site for picture in pictures)
        wrong = np.quantile([sum(own[site] for site in untaught) for own in chances], _MOSTLY)
        return float(np.clip(_LOSING_ODDS * (1 - wrong) / max(wrong, 1e-6), _LEAST_DISCOUNT, 1))

    def _joined(self, file: str, graphs: Mapping[str, bytes]) -> bytes:
        joined = JoinedGraph(self._base.files[file], self._base.version)
        if sites := self._parts.get("sites"):
            joined.replace_sites(
                graphs["sites"],
                self._old_sites,
                sites.classes,
                self.sites,
                self._from_first,
                self._discount,
            )
        if lesions := self._parts.get("lesions"):
            old = self._base.manifest.lesions
            joined.replace_lesions(
                graphs["lesions"], old, lesions.classes, self.labels, self.keeps_attention
            )
        return joined.finished()


def _pictures(examples: Sequence[Example], side: int) -> list[Picture]:
    """A few stills are turned and dimmed too, or their ranges would clip every other picture."""
    order = np.random.default_rng(0).permutation(len(examples))[:_MOST_COMPARED].tolist()
    own = small_pictures([examples[index] for index in order], side)

    def varied(picture: Picture, turns: int) -> Picture:
        pixels = np.rot90(picture.pixels, turns) * (1.15, 0.6, 0.85)[turns % 3]
        return replace(picture, pixels=np.ascontiguousarray(pixels.clip(0, 255), np.uint8))

    more = (varied(picture, turns) for turns in range(1, 8) for picture in own)
    return [*own, *islice(more, max(0, _FEWEST_COMPARED - len(own)))]
