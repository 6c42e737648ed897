import json
import subprocess
import sys

import pytest


@pytest.mark.slow
def test_200_kills_and_full_disks_lose_no_exam_and_bring_back_no_name(tmp_path):
    command = [sys.executable, "-m", "tests.export.interrupting", tmp_path, "200"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    cut_short = json.loads(result.stdout)
    assert len(cut_short) == 8
    assert min(cut_short.values()) >= 10
