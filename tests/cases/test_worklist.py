from datetime import date

import pydicom
import pytest
from pynetdicom import evt

from appliance.cases.worklist import FIND, refresh_worklist
from appliance.clinical.identity import Identity
from appliance.commissioning.peers import peer_checks
from appliance.errors import UserError
from appliance.records.case_list import corrected, listed_cases
from appliance.records.review_model import Case
from tests.archives import free_port, listening, tool
from tests.jobs.peers import calling, dicom_peer

DAY, NAME, JAPANESE = date(2026, 5, 6), "Müller^Zoë", "山田^太郎"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def entry(accession="0042", patient="77", modality="ES", day="20260506", **more):
    step, found = pydicom.Dataset(), pydicom.Dataset()
    step.Modality, step.ScheduledProcedureStepStartDate = modality, day
    step.ScheduledPerformingPhysicianName, step.ScheduledProcedureStepID = "Test^Doctor", "S1"
    found.ScheduledProcedureStepSequence = [step]
    found.AccessionNumber, found.PatientID = accession, patient
    found.update({"PatientName": "Test^Person", "PatientBirthDate": "19500324"} | more)
    return found


def fetched(settings, given):
    answer = evt.EVT_C_FIND, lambda _: iter([(0xFF00, given)])
    with dicom_peer({FIND: [pydicom.uid.ImplicitVRLittleEndian]}, answer) as port:
        _, left_out = refresh_worklist(calling(settings, "worklist", port), DAY)
    return listed_cases(settings.data_dir), left_out


def test_the_worklist_gives_that_days_endoscopies_with_their_orders(settings, tmp_path):
    (served := tmp_path / "lists" / "ENDO").mkdir(parents=True)
    (served / "lockfile").touch()
    first = entry(
        SpecificCharacterSet="ISO_IR 100", PatientName=NAME, PatientSex="F",
        StudyInstanceUID="2.25.7", IssuerOfPatientID="GENERAL", RequestedProcedureID="RP1",
        ReferringPhysicianName="Test^Referrer", RequestedProcedureDescription="Gastroscopy",
    )  # fmt: skip
    others = entry("B", "1", "CT"), entry("C", day="20260507"), entry("D", "3"), entry("D", "4")
    for number, one in enumerate((first, *others)):
        one.save_as(served / f"{number}.wl", implicit_vr=True)
    settings = calling(settings, "worklist", port := free_port(), "ENDO")
    with listening([tool("wlmscpfs"), "-s", "-csk", "-dfr", "-dfp", served.parent, port], port):
        assert refresh_worklist(settings, DAY) == (
            1,
            ["an accession number stands for two patients"],
        )
        assert peer_checks(settings)["worklist"]().status == "passed"
        with pytest.raises(UserError, match="check both AE titles"):
            peer_checks(calling(settings, "worklist", port, "OTHER"))["worklist"]()
    with pytest.raises(UserError, match="did not accept"):
        refresh_worklist(settings, DAY)
    patient = {"patient_id": "77", "patient_name": NAME, "birth_date": "1950-03-24", "sex": "F"}
    patient |= {"patient_issuer": "GENERAL", "endoscopist": "Test^Doctor"}
    order = {"study_uid": "2.25.7", "referrer": "Test^Referrer", "step_id": "S1"}
    order |= {"procedure_id": "RP1", "procedure": "Gastroscopy"}
    (case,) = listed_cases(settings.data_dir)
    assert case == Identity(accession="0042", **patient, **order)
    renumbered = corrected(settings.data_dir, Identity(accession="9"), Case.of(case))
    assert renumbered == Identity(accession="9", **patient)


@pytest.mark.parametrize(
    "odd",
    [
        {"PatientBirthDate": "00000000"},
        {"PatientBirthDate": "19500000", "PatientSex": "U"},
        {"PatientBirthDate": "18581117", "StudyInstanceUID": "none"},
        {"PatientBirthDate": "99991231", "RequestedProcedureDescription": "x" * 70},
    ],
)
def test_an_odd_detail_does_not_cost_the_patient(settings, odd):
    (case,), left_out = fetched(settings, entry(**odd))
    assert (case.patient_name, case.birth_date, case.study_uid, left_out) == (
        "Test^Person", None, "", []
    )  # fmt: skip


@pytest.mark.parametrize(
    ("declared", "name", "sent_as", "code_page"),
    [
        (None, NAME, "utf-8", "cp1252"),
        ("ISO_IR 100", NAME, "utf-8", "cp1252"),
        ("ISO_IR 100", "Šimek^Zoë", "cp1252", "cp932"),
        (None, NAME, "cp1252", "cp1252"),
        (None, JAPANESE, "cp932", "cp932"),
        ("ISO_IR 144", "Иванов^Иван", "iso8859-5", "cp1252"),
        ("GB18030", "陆^伟", "gb18030", "cp1252"),  # which is also valid UTF-8
        (["", "ISO 2022 IR 87"], JAPANESE, "iso2022_jp", "cp1252"),
    ],
)
def test_a_name_is_read_in_the_character_set_that_it_is_in(
    settings, declared, name, sent_as, code_page
):
    given = entry(PatientName=name.encode(sent_as))
    given.update({"SpecificCharacterSet": declared} if declared else {})
    (case,), _ = fetched(settings.model_copy(update={"code_page": code_page}), given)
    assert case.patient_name == name


@pytest.mark.parametrize(
    ("declared", "raw"),
    [("ISO_IR 192", NAME.encode("cp1252")), ("", JAPANESE.encode("iso2022_jp"))],
)
def test_a_name_that_would_be_garbled_is_left_out_with_the_cause(settings, declared, raw):
    cases, (cause,) = fetched(settings, entry(SpecificCharacterSet=declared, PatientName=raw))
    assert (cases, "character set" in cause) == ([], True)
