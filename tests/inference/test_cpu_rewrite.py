import numpy as np
import onnx

from appliance import bundled
from appliance.inference.backend import CpuBackend
from appliance.inference.cpu_rewrite import add_fourth_colour, unsign_activations
from appliance.inference.manifest import ATTENTION_GRAPH, LIVE_GRAPH
from appliance.system.onnx_runtime import cpu_session


def test_the_fourth_colour_changes_no_output():
    graph = (bundled.STARTER_PACK / LIVE_GRAPH).read_bytes()
    unsign_activations(plain := onnx.load_from_string(graph))
    picture = np.random.default_rng(0).integers(0, 256, (1, 256, 256, 3), np.uint8)
    expected = cpu_session(plain.SerializeToString(), 1).run(None, {"picture": picture})
    found = CpuBackend(graph).run(picture=picture).values()
    assert all(np.array_equal(a, b) for a, b in zip(found, expected, strict=True))
    assert add_fourth_colour(plain) == "picture"
    assert add_fourth_colour(onnx.load(bundled.STARTER_PACK / ATTENTION_GRAPH)) is None
