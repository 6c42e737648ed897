"""Looks inside a graph as it runs."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
import onnx

from appliance.geometry import Array
from appliance.runtime import cpu_session


def per_channel(
    model: onnx.ModelProto,
    maps: Collection[str],
    feeds: Sequence[Mapping[str, Array]],
    summary: Callable[[Array], Array],
) -> dict[str, Array]:
    """For each named map, a row a picture. `summary` reduces channels by cells to channels."""
    if not (names := sorted(maps)):
        return {}
    probe = onnx.load_from_string(model.SerializeToString())
    hidden = set(names) - {output.name for output in probe.graph.output}
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in hidden)
    session = cpu_session(probe.SerializeToString(), threads=1)
    rows = [
        [summary(x.reshape(x.shape[1], -1)) for x in session.run(names, feed)] for feed in feeds
    ]
    return dict(zip(names, map(np.stack, zip(*rows, strict=True)), strict=True))
