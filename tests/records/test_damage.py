import subprocess
from contextlib import closing

import pytest

from appliance.errors import UserError
from appliance.exam.photos import Shot
from appliance.records.recorder import Recorder
from appliance.records.writer import RecordWriter
from tests.fakes import PROVENANCE, until
from tests.records.test_record import BEGUN, END, LIMITS, NOW, exams

HARMS = {
    "shredded": ["shred", "--iterations=1"],
    "cut short": ["truncate", "--size=5000"],
    "deleted": ["rm"],
}


def test_a_damaged_file_is_set_aside_whole_at_the_start(tmp_path):
    RecordWriter(tmp_path, PROVENANCE).close()
    for number in (1, 2):
        (tmp_path / "records.db").write_bytes(damage := b"no database %d" % number * 99)
        with pytest.raises(UserError, match="not a database"):
            exams(tmp_path)
        with closing(RecordWriter(tmp_path, PROVENANCE)) as writer:
            writer.add(BEGUN + END, NOW)
        assert (tmp_path / writer.damaged / "records.db").read_bytes() == damage
        assert (writer.damaged, len(exams(tmp_path))) == (f"damaged-{number}", 1)


@pytest.mark.parametrize("harm", HARMS.values(), ids=HARMS)
def test_the_exam_in_progress_outlives_its_database(tmp_path, harm):
    with (
        closing(RecordWriter(tmp_path, PROVENANCE)) as writer,
        closing(Recorder(writer, LIMITS)) as recorder,
    ):
        recorder.add(BEGUN)
        recorder.add_photo(Shot(4, 1.0, finding=1), lambda: b"jpeg")
        (before,) = until(lambda: [exam for exam in exams(tmp_path) if exam["photos"]])
        subprocess.run([*harm, tmp_path / "records.db"], check=True)
        recorder.add(END)
        until(lambda: "set aside" in (recorder.fault or ""))
    (after,) = exams(tmp_path)
    assert after["status"] == "finished"
    for key in ("id", "started_at", "regions", "findings", "photos"):
        assert after[key] == before[key]
    assert after["times"]["inside_s"] == 5
    assert "set aside" in recorder.warning
