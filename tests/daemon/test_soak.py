import json
import subprocess
import sys
from statistics import median

import pytest

from tests.archives import in_own_mounts
from tests.daemon.soak import PARTS


@pytest.mark.parametrize("xvfb", ["640x360"], indirect=True)
def test_a_hundred_exams_with_faults_are_all_kept_and_nothing_leaks(xvfb, tmp_path):
    command = [sys.executable, "-m", "tests.daemon.soak", tmp_path / "soak", "100"]
    result = json.loads(subprocess.check_output([*in_own_mounts(), *command]))
    exams = result["exams"]
    assert result["problems"] == []
    assert [exam["status"] for exam in exams] == ["finished"] * 100
    assert {exam["fault"] for exam in exams} == set(PARTS)
    assert [exam for exam in exams if not exam["logged"][0] or exam["logged"][-1]] == []
    early, late = exams[20:40], exams[80:]
    for measure, allowed in (("files", 0), ("threads", 0), ("megabytes", 25)):
        before, after = (median(exam[measure] for exam in part) for part in (early, late))
        assert after - before <= allowed, measure
