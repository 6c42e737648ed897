"""Looks inside a graph as it runs."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import onnx

from appliance.geometry import Array
from appliance.system.onnx_runtime import cpu_session


def inner_maps(
    model: onnx.ModelProto, maps: Collection[str], feeds: Sequence[Mapping[str, Array]]
) -> Iterator[dict[str, Array]]:
    """The named values, for one picture after another."""
    if not (names := sorted(maps)):
        return
    probe = onnx.load_from_string(model.SerializeToString())
    hidden = set(names) - {output.name for output in probe.graph.output}
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in hidden)
    session = cpu_session(probe.SerializeToString(), threads=1)
    for feed in feeds:
        yield dict(zip(names, session.run(names, feed), strict=True))


def channel_peaks(
    model: onnx.ModelProto, maps: Collection[str], feeds: Sequence[Mapping[str, Array]]
) -> dict[str, Array]:
    """For each named map, the largest size in each channel, a row a picture."""
    rows = [
        {name: np.abs(x.reshape(x.shape[1], -1)).max(1) for name, x in found.items()}
        for found in inner_maps(model, maps, feeds)
    ]
    return {name: np.stack([row[name] for row in rows]) for name in maps}
