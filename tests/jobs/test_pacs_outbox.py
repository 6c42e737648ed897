import subprocess

import pydicom
import pytest

from appliance.errors import UserError
from appliance.exam.events import CaseGiven
from appliance.jobs import pacs_outbox
from appliance.records.exam_model import RecordedExam
from appliance.records.reviews import add_review
from appliance.settings.model import Peer
from tests.archives import CASE, add_exam, exam_in, free_port, listening, tool


@pytest.fixture
def dicom(settings):
    return settings.dicom.model_copy(update={"pacs": Peer(host="127.0.0.1", port=free_port())})


def storescp(dicom, folder, *options):
    folder.mkdir(exist_ok=True)
    return listening([tool("storescp"), *options, "-od", folder, dicom.pacs.port], dicom.pacs.port)


def test_an_exam_waits_out_a_pacs_that_is_down_or_unwilling_and_arrives_once(dicom, tmp_path):
    exam_id = add_exam(box := tmp_path / "box", case=CASE)
    pacs_outbox.enqueue(box, RecordedExam(**exam_in(box, exam_id)))
    assert "did not accept" in pacs_outbox.send_waiting(box, dicom, due_only=True)[exam_id]
    assert pacs_outbox.send_waiting(box, dicom, due_only=True) == {}
    with storescp(dicom, tmp_path / "pacs"):  # which takes no JPEG by default
        assert "does not take VL Endoscopic" in pacs_outbox.send_waiting(box, dicom, False)[exam_id]
    assert exam_in(box, exam_id)["review"]["sent_at"] is None
    with storescp(dicom, tmp_path / "pacs", "+xa"):
        for _ in range(2):
            pacs_outbox.enqueue(box, RecordedExam(**exam_in(box, exam_id)))
            assert pacs_outbox.send_waiting(box, dicom, due_only=True) == {exam_id: None}
    files = list((tmp_path / "pacs").iterdir())
    assert (len(files), pacs_outbox.waiting(box)) == (8, {})
    assert {pydicom.dcmread(file).AccessionNumber for file in files} == {CASE.accession}
    assert all(
        subprocess.run([tool("dciodvfy"), f], capture_output=True).returncode == 0 for f in files
    )
    assert exam_in(box, exam_id)["review"]["sent_at"]


def test_nothing_goes_to_the_pacs_without_a_confirmed_identity(dicom, tmp_path):
    for options, cause in [
        ({"more": [CaseGiven(0, "A1", "")]}, "not been confirmed"),
        ({"case": CASE.model_copy(update={"patient_id": ""})}, "not been confirmed"),
        ({"case": CASE, "origin": "simulated"}, "SIMULATED"),
    ]:
        with pytest.raises(UserError, match=cause):
            pacs_outbox.enqueue(
                tmp_path, RecordedExam(**exam_in(tmp_path, add_exam(tmp_path, **options)))
            )
    pacs_outbox.enqueue(
        tmp_path, RecordedExam(**exam_in(tmp_path, exam_id := add_exam(tmp_path, case=CASE)))
    )
    add_review(tmp_path, exam_id, "void", {"void": "true", "text": "wrong patient"}, "somebody")
    assert pacs_outbox.send_waiting(tmp_path, dicom, True) == {exam_id: "it was voided or replaced"}
    assert pacs_outbox.waiting(tmp_path) == {}
