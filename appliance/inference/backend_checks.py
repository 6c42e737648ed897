"""The checks that a backend must pass before it is used."""

from collections.abc import Sequence

import numpy as np

from appliance.geometry import Array
from appliance.inference.backend import Backend, BackendError, CpuBackend, run_checked
from appliance.inference.class_agreement import changed_class, trial_pictures
from appliance.inference.golden import TOLERANCE, Outputs, distance, read_golden
from appliance.inference.heads import Reading, decode
from appliance.inference.manifest import ATTENTION_GRAPH, GOLDEN, LIVE_GRAPH, graph_name_at
from appliance.inference.pack import Pack, damaged

_WIDEST_TOLERANCE = 0.3
_REMEDIES = {
    "cpu": "rebuild the pack",
    "cuda": 'set inference.backend = "cpu"',
    "tensorrt": 'delete the data folder\'s plans to rebuild them, or set inference.backend = "cpu"',
}
_PLACES = ((0.1, 0.1, 0.4, 0.4), (0.3, 0.3, 0.7, 0.7), (0.5, 0.2, 0.9, 0.6), (0.2, 0.5, 0.6, 0.9))


class BackendChecks:
    """Each check returns, or raises a BackendError that says what was missed and by how much."""

    def __init__(self, pack: Pack) -> None:
        if not pack.golden:
            raise damaged(pack.folder, f"it has no {GOLDEN}")
        try:
            self._pictures, self._expected = read_golden(pack.golden)
        except Exception as error:  # zipfile, zlib and NumPy each have their own
            raise damaged(pack.folder, f"{GOLDEN} cannot be read ({error})") from error
        side = pack.manifest.input_size
        if {picture.shape for picture in self._pictures} != {(1, side, side, 3)}:
            raise damaged(pack.folder, f"{GOLDEN} has no pictures of its input_size")
        if self._expected[0]["site"].size != len(pack.manifest.sites):
            raise damaged(pack.folder, "its graph and its manifest differ in their site classes")
        self._pack = pack

    def golden(self, live: Backend) -> None:
        error = distance(_outputs(live, self._pictures), self._expected)
        if error > TOLERANCE and error > (allowed := self._allowance(live)):
            raise self._miss(live, f"is {error:.0%} off its golden outputs, over {allowed:.0%}")

    def classes(self, live: Backend) -> None:
        """Against the float graph, since a badly calibrated one matches its own golden outputs."""
        manifest, graphs = self._pack.manifest, self._pack.graphs
        exact = CpuBackend(graphs.get(graph_name_at(LIVE_GRAPH, "fp16"), graphs[LIVE_GRAPH]))
        pictures = trial_pictures(self._pictures, manifest.input_size)
        found, reference = (self._read(_outputs(backend, pictures)) for backend in (live, exact))
        if changed := changed_class(manifest, found, reference):
            raise self._miss(live, f"departs from its float graph on {changed}")

    def attention(self, attention: Backend, live: Backend) -> None:
        """It has no golden outputs, so the CPU gives them, over a ring that fills as it goes."""
        features = [outputs["features"] for outputs in _outputs(live, self._pictures)]
        exact = CpuBackend(self._pack.graph(ATTENTION_GRAPH, attention.precision))
        if (error := distance(_attend(attention, features), _attend(exact, features))) > TOLERANCE:
            raise self._miss(attention, f"has attention that is {error:.0%} off the CPU's")

    def _allowance(self, live: Backend) -> float:
        """Golden outputs are the unsigned graph's. What another form differs by is no fault."""
        if (live.name, live.precision) == ("cpu", "int8"):
            return TOLERANCE
        same = CpuBackend(self._pack.graph(LIVE_GRAPH, live.precision), signed=True)
        inherent = distance(_outputs(same, self._pictures), self._expected)
        return min(TOLERANCE + inherent, _WIDEST_TOLERANCE)

    def _read(self, results: Outputs) -> list[Reading]:
        return [decode(outputs, self._pack.manifest) for outputs in results]

    def _miss(self, backend: Backend, how: str) -> BackendError:
        return BackendError(
            f"in {backend.precision.upper()} on {backend.name}, the pack {self._pack.title} {how}",
            _REMEDIES[backend.name],
        )


def _outputs(backend: Backend, pictures: Sequence[Array]) -> Outputs:
    return [run_checked(backend, picture=picture) for picture in pictures]


def _attend(backend: Backend, features: Sequence[Array]) -> Outputs:
    shapes, results = backend.shapes, []
    boxes = np.resize(np.array(_PLACES, np.float32), shapes["boxes"])
    scores = np.full(shapes["scores"], 0.5, np.float32)
    known = np.zeros(shapes["known"], np.float32)
    backend.clear("past")
    for slot in range(known.shape[1]):
        now = features[slot % len(features)]
        results.append(run_checked(backend, features=now, known=known, boxes=boxes, scores=scores))
        backend.keep("memory", "past", slot)
        known[0, slot] = 1
    return results
