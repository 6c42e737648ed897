import os
import shutil
import subprocess
import threading
from pathlib import Path

import hypothesis
import pytest

from appliance.overlay.painter import Painter
from appliance.settings.reading import load_settings
from tests.shared_sessions import shared_session

DATA = Path(os.environ.get("GASTROWATCH_DATA", Path(__file__).parents[2] / "shared" / "data"))

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
hypothesis.settings.load_profile("seeded")
hypothesis.settings.register_profile("fast", hypothesis.settings(), max_examples=10)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail on any skip but the GPU's")


def _refuse_skip(report, node):
    allowed = not node.config.getoption("--no-skips") or node.get_closest_marker("gpu")
    if report.skipped and not (allowed or hasattr(report, "wasxfail")):
        report.outcome, report.longrepr = "failed", f"skipped under --no-skips: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _refuse_skip((yield), item)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _refuse_skip((yield), collector)


@pytest.fixture(scope="session", autouse=True)
def _own_home(tmp_path_factory):
    """Keeps the tests away from the user's record, installed packs and desktop."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface")))
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("SDL_VIDEODRIVER", "offscreen")
        yield


@pytest.fixture(scope="session", autouse=True)
def _share_sessions():
    with pytest.MonkeyPatch.context() as patch:
        for module in ("inference.backend", "privacy.redaction"):
            patch.setattr(f"appliance.{module}.cpu_session", shared_session)
        yield


@pytest.fixture
def settings(tmp_path):
    return load_settings(data_dir=tmp_path / "record")


@pytest.fixture
def drawn(monkeypatch):
    """Every scene that reaches the painter."""
    scenes, draw = [], Painter.draw
    monkeypatch.setattr(Painter, "draw", lambda self, s, p: scenes.append(s) or draw(self, s, p))
    return scenes


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("the public data sets are absent; set GASTROWATCH_DATA")
    return DATA


@pytest.fixture
def xvfb(tmp_path, monkeypatch, request):
    """A real X server. Gives the file that holds its screen."""
    if not shutil.which("Xvfb"):
        pytest.skip("Xvfb is not installed")
    size = getattr(request, "param", "1920x1080")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", f"{size}x24", "-fbdir", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        monkeypatch.setenv("DISPLAY", f":{int(server.stdout.readline())}")
        monkeypatch.setenv("SDL_VIDEODRIVER", "x11")
        yield tmp_path / "Xvfb_screen0"
        server.terminate()


@pytest.fixture
def release():
    """Whatever hangs on it is let go when the test ends."""
    yield (event := threading.Event())
    event.set()
