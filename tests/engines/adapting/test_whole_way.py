import json
import os
import subprocess
import sys
from itertools import count, islice

import pytest

pytest.importorskip("torch", reason="the train extra is not installed")

from appliance.export.labelled_pictures import fold_of, note_in
from appliance.inference.pack import load_pack
from appliance.records.keys import Pseudonyms
from engines.scoring.labels import write_labels
from tests.archives import pdf_text
from tests.engines.adapting import patients
from tests.inference.tensorrt_rules import breaches
from tests.test_wheel import install_wheel


def accessions(box, fold, how_many):
    names = (f"A{number}" for number in count())
    return list(
        islice((n for n in names if fold_of(Pseudonyms(box).of("accession", n)) == fold), how_many)
    )


def test_a_units_recordings_become_a_pack_that_credits_the_duodenum(tmp_path):
    site, box, videos = install_wheel(tmp_path), tmp_path / "box", tmp_path / "videos"
    alone = {"PYTHONPATH": str(site), "HF_HUB_OFFLINE": "1", "HF_HOME": "/nowhere"}

    def run(*arguments, status=0):
        command = [sys.executable, site / "bin/gastrowatch", *arguments, "--data-dir", box]
        environment = os.environ | alone | {"GASTROWATCH_DATA": "/nowhere"}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stdout + done.stderr

    box.mkdir()
    videos.mkdir()
    (box / "pseudonym.key").write_bytes(bytes(32))
    names = [*accessions(box, 0, 21), *accessions(box, 1, 3), *accessions(box, 2, 6)]
    for seed, name in enumerate(names):
        spans = patients.record(videos / f"{name}.mp4", seed)
    write_labels(videos / f"{names[-1]}.mp4", spans)
    rows = "".join(f"{name}.mp4,{name},2026-03-14,\n" for name in names)
    (tmp_path / "list.csv").write_text(f"File,Accession,Date,Endoscopist\n{rows}")

    found = run("engines", "harvest", "videos", "--list", "list.csv", "--out", "labels", "--json")
    assert (found["patients"], found["held_out"]) == (30, 21)
    assert found["frames"].keys() == {"guessed", "unsorted", "labelled"}
    unchecked = list(tmp_path.glob("labels/unchecked/*/*.jpg"))
    for file in unchecked:
        note, unsorted = note_in(file), file.parent.name == "unsorted"
        assert (note.blind, note.guess is None, fold_of(note.patient) == 0) == (unsorted,) * 3
    for file in unchecked:  # as a person would, from what it shows
        region = patients.ROUTE[int(float(file.stem.rpartition("-")[2][:-1]) / 2 + 0.01)]
        file.rename(tmp_path / "labels" / region / file.name)

    adapted = run("engines", "adapt", "labels", "--out", "unit", "--steps", "30", "--json")
    assert adapted["grades"] == adapted["old_grades"]
    assert adapted["comparison"]["regions"]["new"] > max(
        0.9, adapted["comparison"]["regions"]["old"]
    )
    assert adapted["patients"] == {"training": 6, "choosing": 3, "held_out": 21}
    assert any("validated needs 50 more" in line for line in adapted["needs"])
    pack = load_pack(tmp_path / "unit")
    assert pack.manifest.abilities.regions.keys() == set(patients.ROUTE)
    assert breaches(pack.graphs["live.int8.onnx"]) == []
    assert "SIMULATED pack" in (tmp_path / "unit/README.md").read_text()

    route = (*patients.ROUTE, "antrum")
    write_labels(exam := tmp_path / "exam.mp4", patients.record(exam, 99, 4, route))
    old, new = run(
        "engines",
        "score",
        exam,
        "--pack",
        site / "appliance/_bundled/engines/packs/starter",
        "--pack",
        "unit",
        "--json",
    )["packs"]
    assert ("duodenum" in old["credited"], "duodenum" in new["credited"]) == (False, True)
    assert new["pack"].startswith("SIMULATED-unit-")

    assert "SIMULATED-unit" in run("engines", "install", "unit")
    (recorded,) = run("replay", exam, "--json")["exams"]
    (duodenum,) = (s for s in recorded["protocol"]["sites"] if s["name"] == "duodenum")
    assert (duodenum["state"], duodenum["evidence"]["by"]) == ("seen", "pack")
    assert recorded["regions"]["fundus"] == "not_assessed"
    run("export", "--all", "--format", "pdf", "--out", "bundle")
    assert "SIMULATED pack" in pdf_text(next(tmp_path.glob("bundle/*/report.pdf")))
    assert run("engines", "install", "previous").startswith("starter-")
