import subprocess
from contextlib import closing

import numpy as np
import pydicom
import pytest
from pydicom import uid
from pynetdicom import evt

from appliance.commissioning.checks import attempt
from appliance.commissioning.peers import peer_checks
from appliance.errors import UserError
from appliance.exam.events import CaseGiven
from appliance.jobs import outbox, storage_commitment
from appliance.records.deliveries import Progress, note_commitment, waiting
from appliance.records.exam_model import RecordedExam
from appliance.records.reviews import add_review
from tests.archives import CASE, add_exam, exam_in, free_port, listening, tool
from tests.jobs.peers import cable, calling, certificate, dicom_peer, orthanc, sent

PHOTO, PDF = uid.VLEndoscopicImageStorage, uid.EncapsulatedPDFStorage
CAPTURE = uid.SecondaryCaptureImageStorage
JPEG, IMPLICIT = [uid.JPEGBaseline8Bit], [uid.ImplicitVRLittleEndian]
USUAL, OBJECTS = {PHOTO: JPEG, PDF: IMPLICIT}, 8
ORDER = {
    "patient_issuer": "GENERAL", "accession_issuer": "RIS", "referrer": "Test^Referrer",
    "procedure_id": "RP7", "procedure": "Gastroscopy", "step_id": "S7",
}  # fmt: skip


@pytest.fixture
def exam_id(settings):
    return add_exam(settings.data_dir, case=CASE.model_copy(update=ORDER))


def storescp(settings, folder, *options):
    folder.mkdir(exist_ok=True)
    port = settings.dicom.pacs.port
    return listening([tool("storescp"), *options, "-od", folder, port], port)


def assert_valid(file):
    done = subprocess.run([tool("dciodvfy"), file], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def checked(settings):
    return attempt(peer_checks(settings)["pacs"])


def test_an_exam_waits_out_a_pacs_that_is_down_and_arrives_once(settings, exam_id, tmp_path):
    settings = calling(settings, "pacs", free_port())
    assert "did not accept a connection (Connection refused)" in sent(settings, exam_id)
    assert outbox.send_waiting(settings, "pacs", due_only=True) == {}
    assert exam_in(settings.data_dir, exam_id)["review"]["sent_at"] is None
    with storescp(settings, tmp_path / "pacs", "+xa"):
        assert [sent(settings, exam_id), sent(settings, exam_id)] == [None, None]
        assert "VL Endoscopic Images in JPEG, and the report as a PDF" in checked(settings).figure
    files = list((tmp_path / "pacs").iterdir())
    assert (len(files), waiting(settings.data_dir, "pacs")) == (OBJECTS, {})
    for file in files:
        assert_valid(file)
        stored = pydicom.dcmread(file)
        (request,), (issuer,) = (
            stored.RequestAttributesSequence, stored.IssuerOfAccessionNumberSequence
        )  # fmt: skip
        assert [
            stored.IssuerOfPatientID, issuer.LocalNamespaceEntityID, stored.ReferringPhysicianName,
            request.RequestedProcedureID, stored.StudyDescription, request.ScheduledProcedureStepID,
        ] == list(ORDER.values())  # fmt: skip
    assert exam_in(settings.data_dir, exam_id)["review"]["sent_at"]


def test_a_pacs_gets_each_picture_in_a_form_that_it_takes(settings, exam_id, tmp_path):
    def stored_in(contexts):
        found = []

        def store(event):
            (file := tmp_path / "object.dcm").write_bytes(event.encoded_dataset())
            found.append(pydicom.dcmread(file))
            if len(found) == 1 or len(found) >= OBJECTS:
                assert_valid(file)
            return 0

        with dicom_peer(contexts, (evt.EVT_C_STORE, store)) as port:
            title = f"PEER{len(seen)}"
            assert sent(calling(settings, "pacs", port, title), exam_id) is None
        seen.append(found)
        return found

    seen = []
    usual = stored_in(USUAL)[0]
    for contexts in ({PHOTO: IMPLICIT, PDF: IMPLICIT}, {CAPTURE: IMPLICIT}, {CAPTURE: JPEG}):
        first, *_, last = found = stored_in(contexts)
        assert np.array_equal(first.pixel_array, usual.pixel_array)
        assert first.LossyImageCompression == "01"
        assert (first.SOPInstanceUID == usual.SOPInstanceUID) == (PHOTO in contexts)
        assert len({item.SOPInstanceUID for item in found}) == len(found)
        if PDF not in contexts:
            assert 0.5 < (last.pixel_array > 240).mean() < 0.999  # a page with writing on it


@pytest.mark.parametrize(
    ("contexts", "cause"),
    [
        ({PHOTO: JPEG}, "neither as Encapsulated PDF nor as Secondary Capture"),
        ({PHOTO: [uid.JPEG2000], PDF: IMPLICIT}, "in JPEG or uncompressed"),
        ({uid.CTImageStorage: IMPLICIT}, "takes none of"),
    ],
)
def test_what_a_pacs_will_not_take_is_named(settings, exam_id, contexts, cause):
    with dicom_peer(contexts, (evt.EVT_C_STORE, lambda _: 0)) as port:
        settings = calling(settings, "pacs", port)
        assert cause in sent(settings, exam_id)
        assert cause in checked(settings).figure


def test_a_warning_counts_as_stored(settings, exam_id):
    statuses = iter([0x0001, 0x0107, 0x0116, 0xB000, 0xB123, 0xBFFF, 0x0111, 0])
    with dicom_peer(USUAL, (evt.EVT_C_STORE, lambda _: next(statuses))) as port:
        assert sent(calling(settings, "pacs", port), exam_id) is None


def test_one_busy_answer_and_a_refusal_of_copies_lose_nothing(settings, exam_id):
    held, calls = set(), []

    def store(event):
        calls.append(name := event.request.AffectedSOPInstanceUID)
        if len(calls) == 3 or name in held:
            return 0xA700 if len(calls) == 3 else 0xC001
        held.add(name)
        return 0

    with dicom_peer(USUAL, (evt.EVT_C_STORE, store)) as port:
        settings = calling(settings, "pacs", port)
        assert "A700 for VL Endoscopic Image Storage: it is busy" in sent(settings, exam_id)
        assert (sent(settings, exam_id, queue=False), calls[OBJECTS:]) == (None, [calls[2]])
        add_review(settings.data_dir, exam_id, "note", {"text": "An addendum"}, "somebody")
        assert (sent(settings, exam_id), len(held)) == (None, OBJECTS + 1)


def test_orthanc_has_one_copy_of_each_after_sends_that_were_cut_off(settings, exam_id, tmp_path):
    with orthanc(tmp_path) as (port, ask), cable(port, [60_000, 90_000, 10**9]) as through:
        settings = calling(settings, "pacs", through)
        assert "hung up" in sent(settings, exam_id)
        assert "hung up" in sent(settings, exam_id, queue=False)
        assert 0 < len(ask("instances")) < OBJECTS
        assert sent(settings, exam_id, queue=False) is None
        assert [len(ask(kind)) for kind in ("patients", "studies", "instances")] == [1, 1, OBJECTS]


def test_orthanc_commits_over_tls_and_is_sent_again_what_it_lost(
    settings, exam_id, tmp_path, monkeypatch
):
    ours, theirs, back = (
        certificate(tmp_path / "a.pem"),
        certificate(tmp_path / "b.pem"),
        free_port(),
    )
    box = {"AET": "GASTROWATCH", "Host": "127.0.0.1", "Port": back, "UseDicomTls": True}
    tls = {"DicomTlsCertificate": theirs, "DicomTlsPrivateKey": theirs, "DicomTlsEnabled": True}
    tls |= {"DicomTlsTrustedCertificates": ours, "DicomModalities": {"box": box}}
    with orthanc(tmp_path, **tls) as (port, ask):
        assert "not trusted" in checked(calling(settings, "pacs", port, tls=True)).figure
        assert "tls = true" in checked(calling(settings, "pacs", port)).remedy
        files = {"authority": theirs, "certificate": ours, "commitment_port": back}
        settings = calling(settings, "pacs", port, tls=True, **files)
        assert "answers over TLS" in checked(settings).figure
        with monkeypatch.context() as patch:  # nothing listens for its answer yet
            patch.setattr(storage_commitment, "_PATIENCE_S", 0.2)
            assert "not yet committed" in sent(settings, exam_id)
        assert exam_in(settings.data_dir, exam_id)["review"]["sent_at"] is None
        ask(f"instances/{ask('instances')[0]}", "DELETE")
        with closing(storage_commitment.Listener(settings)) as listener:
            listener.listen()
            assert "has not kept 1 object" in sent(settings, exam_id, queue=False)
            assert sent(settings, exam_id, queue=False) is None
        assert len(ask("instances")) == OBJECTS


def test_a_commitment_counts_only_if_it_was_asked_for(tmp_path):
    (progress := Progress(tmp_path, "exam", "peer")).stored("1.1", "1.2")
    progress.asked_to_commit("2.1")
    assert not note_commitment(tmp_path, "2.2", ["1.1"], ["1.2"])
    assert note_commitment(tmp_path, "2.1", ["1.1"], [])
    assert progress.states() == {"1.1": "committed", "1.2": "stored"}


def test_nothing_goes_without_a_confirmed_identity(settings):
    settings, folder = calling(settings, "pacs", free_port()), settings.data_dir
    for options, cause in [
        ({"more": [CaseGiven(0, "A1", "")]}, "not been confirmed"),
        ({"case": CASE.model_copy(update={"patient_id": ""})}, "not been confirmed"),
        ({"case": CASE, "origin": "simulated"}, "SIMULATED"),
    ]:
        with pytest.raises(UserError, match=cause):
            sent(settings, add_exam(folder, **options))
    outbox.enqueue(settings, RecordedExam(**exam_in(folder, name := add_exam(folder, case=CASE))))
    add_review(folder, name, "void", {"void": "true", "text": "wrong patient"}, "somebody")
    assert sent(settings, name, queue=False) == "it was voided or replaced"
    assert waiting(folder, "pacs") == {}
