import os
import subprocess
import sys
import zipfile
from pathlib import Path

import cv2

from tests.fakes import phantom


def test_the_wheel_stands_alone_and_leaves_the_name_systemd_free(tmp_path):
    checkout = Path(__file__).parents[1]
    build = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target",
        "wheel",
        "--directory",
        tmp_path,
    ]
    subprocess.run(build, cwd=checkout, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    assert {p.name for p in (tmp_path / "site").iterdir() if p.suffix != ".dist-info"} == {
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
