import os
import subprocess
import sys
from pathlib import Path

import cv2

from tests.fakes import phantom


def install_wheel(folder):
    """Into `site` there, with the libraries of this Python."""
    build = ["hatchling", "build", "--target", "wheel", "--directory", folder]
    checkout = Path(__file__).parents[1]
    subprocess.run([sys.executable, "-m", *build], cwd=checkout, check=True, capture_output=True)
    install = ["pip", "install", "--no-deps", "--no-index", "--target", folder / "site"]
    wheel = next(folder.glob("*.whl"))
    subprocess.run([sys.executable, "-m", *install, wheel], check=True, capture_output=True)
    return folder / "site"


def test_the_wheel_stands_alone_and_leaves_the_name_systemd_free(tmp_path):
    install_wheel(tmp_path)
    assert {p.name for p in (tmp_path / "site").iterdir() if p.suffix != ".dist-info"} == {
        "bin",
        "appliance",
        "engines",
    }

    cv2.imwrite(str(tmp_path / "still.png"), phantom(10, 10.04)[0])
    script = (
        "import sys; from appliance import bundled, cli\n"
        "paths = [v for k, v in vars(bundled).items() if k.isupper()]\n"
        "assert all(p.exists() and 'site' in p.parts for p in paths), paths\n"
        "cli.gastrowatch(['analyse', 'still.png'], standalone_mode=False)\n"
        "assert 'torch' not in sys.modules"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    result = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("still.png: body")
