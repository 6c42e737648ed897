import shutil

import pytest

from appliance import bundled


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(bundled.STARTER_PACK, tmp_path / "pack")


@pytest.fixture
def gpu(monkeypatch):
    """A stand-in device with TensorRT 11 and the CUDA provider. Nothing may be left on it."""
    pytest.importorskip("cuda.bindings", reason="cuda-bindings is not installed")
    from tests.inference.fake_cuda import FakeCuda
    from tests.inference.fake_runtimes import install_cuda_provider, install_tensorrt

    device = FakeCuda()
    device.install(monkeypatch)
    device.trt = install_tensorrt(monkeypatch, device, "11.4.0")
    device.provider = install_cuda_provider(monkeypatch, device)
    yield device
    assert not device.held
