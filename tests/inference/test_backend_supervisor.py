import numpy as np

from appliance.capture.frame import Frame
from appliance.capture.screen import Screen
from appliance.exam.observation import Signal
from appliance.inference import backend_supervisor
from appliance.inference.networks import start_networks
from appliance.inference.pack import load_pack
from tests.fakes import small, until


def test_a_backend_that_stays_broken_is_started_anew(settings, monkeypatch):
    monkeypatch.setattr(backend_supervisor, "_RESTART_EVERY_S", 0.05)
    pack = load_pack(settings.pack)
    broken = start_networks(pack, settings)
    broken.engine.backend.run = lambda **inputs: {"view": np.float32([np.inf])}
    watcher = backend_supervisor.BackendSupervisor(broken, lambda: start_networks(pack, settings))
    picture = Screen(None, 256).read(Frame(0, 0, small(11, 11.04)[0], 0))
    assert watcher.observe(picture, 0).signal is Signal.UNREAD
    assert "not finite" in watcher.fault
    assert watcher.failing_for_s > 0
    until(lambda: watcher.observe(picture, 0).clear)
    assert watcher.failing_for_s == 0
    until(lambda: not watcher.fault)
