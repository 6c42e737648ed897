from tests.archives import CASE, PLANTED, add_exam, files_holding
from tests.fakes import gastrowatch, json_of


def test_frames_from_the_record_name_no_patient_and_are_taken_once(tmp_path):
    add_exam(box := tmp_path / "box", case=CASE, strip=True)
    add_exam(box, 20, origin="simulated", strip=True)
    command = "engines", "harvest", "--each", 5, "--out", (out := tmp_path / "labels")
    json_of(*command, "--data-dir", box)
    first = sorted(out.rglob("*.jpg"))
    assert 0 < len(first) <= 5
    assert {file.relative_to(out).parts[0] for file in first} == {"unchecked"}
    assert len({file.name.split("_")[0] for file in first}) == 1
    assert (files_holding(out, PLANTED), PLANTED in str(first)) == ([], False)
    gastrowatch(*command, "--data-dir", box)
    assert sorted(out.rglob("*.jpg")) == first
