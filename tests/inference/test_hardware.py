"""Needs a real GPU: `pytest -m gpu`."""

import importlib.util
from contextlib import closing

import onnxruntime
import pytest

from appliance.inference.backend import BackendError
from appliance.inference.cuda_backend import PROVIDER
from appliance.inference.cuda_device import Device
from appliance.inference.golden import TOLERANCE
from appliance.inference.networks import start_networks
from tests.fakes import golden_error
from tests.inference.packs import STARTER, configured

pytestmark = pytest.mark.gpu


@pytest.fixture
def device():
    try:
        return Device()
    except BackendError as error:
        pytest.skip(f"no CUDA device: {error.cause}")


@pytest.fixture(params=["tensorrt", "cuda"])
def on_gpu(request, device, settings):
    if request.param == "tensorrt" and not importlib.util.find_spec("tensorrt"):
        pytest.skip("TensorRT is not installed")
    if request.param == "cuda" and PROVIDER not in onnxruntime.get_available_providers():
        pytest.skip("onnxruntime-gpu is not installed")
    return configured(settings, backend=request.param, over_time="attention")


@pytest.mark.parametrize("precision", ["int8", "fp16"])
def test_the_starter_pack_passes_its_proof(on_gpu, precision, capsys):
    with closing(start_networks(STARTER, configured(on_gpu, precision=precision))) as networks:
        backend = networks.engine.backend
        assert (backend.name, backend.precision) == (on_gpu.inference.backend, precision)
        assert golden_error(backend, STARTER.golden) < TOLERANCE
    assert "without a CUDA graph" not in capsys.readouterr().err


def test_starting_again_builds_nothing_and_leaks_nothing(on_gpu, device, capsys):
    free = []
    for _ in range(12):
        start_networks(STARTER, on_gpu).close()
        free.append(device.call("cudaMemGetInfo"))
    assert capsys.readouterr().err.count("Building") <= 2
    assert free[1] - free[-1] < 30 * 10**6  # ten copies of the weights would be more
