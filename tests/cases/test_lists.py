from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.cases.csv_list import read_list
from appliance.clinical.identity import Identity
from appliance.errors import UserError
from appliance.records.case_list import filled_in, replace_list
from tests.archives import CASE, add_exam, exam_in
from tests.fakes import gastrowatch

ZOE = Identity(
    accession="0042", patient_id="77", patient_name="Müller^Zoë", birth_date="1950-03-24", sex="F"
)


@pytest.mark.parametrize(
    "text",
    [
        "accession,patient_id,patient_name,birth_date,sex\n0042,77,Müller^Zoë,1950-03-24,F",
        "\ufeffsep=;\r\nList for Monday\r\n\r\n"
        "Accession No.;MRN;Surname;First name;DOB;Gender;;\r\n"
        '="0042";77.0; Müller ;Zoë;24.03.1950;female;;\r\n;;;;;;;\r\n',
        "Room\tACCESSION NUMBER\tName\tPatient ID\tDate of birth\tSex\tNote\r"
        '1\t\'0042\tMu\u0308ller^Zoë\t77\t3/24/1950 0:00\tf\t"a\nb"',
        "accession,mrn,name,dob,sex\n0042,77,Müller^Zoë,24-Mar-1950,F\n"
        "accession,mrn,name,dob,sex\n0042,77,Müller^Zoë,19500324,F",
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(text):
    assert read_list(text.encode(), "list").cases == [ZOE]


def test_one_clear_date_settles_the_order_of_the_rest():
    found = read_list(b"accession,dob\nA,01/02/1950\nB,13/02/1950", "list").cases
    assert found[0].birth_date == date(1950, 2, 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"accession,dob\nA,01/02/1950", "line 2: the birth date 01/02/1950 is ambiguous"),
        (b"accession,dob\nA,13/02/21", "birth date"),
        (b"accession,dob\nA,18346", "birth date"),
        (b"accession\n1.23457E+11", "spoilt the number"),
        (b"accession,name,mrn\nA,Test, Name,7", "line 2, has more cells"),
        (b'accession,name,mrn\nA,"Test,7\nB,Other,8', "quotation mark"),
        (b"accession,mrn\nA,1\nA,2", "gives A again"),
        (b"accession,mrn\n,1", "no accession number"),
        (b"accession,mrn,patient id\nA,1,2", "two columns for patient_id"),
        (b"name,mrn\nA,1", "lacks a header with the columns accession"),
        (b"accession\n", "no case"),
        (b"accession\n" + b"A\n" * 10**6, "over 2 MB"),
    ],
    ids=range(12),
)
def test_what_cannot_be_read_for_sure_is_named(content, cause):
    with pytest.raises(UserError, match=cause):
        read_list(content, "list")


@given(st.text('0123456789AEm,;"\n\r\t/.-=\\\0²٣', max_size=40))
def test_any_list_reads_or_is_refused(text):
    try:
        cases = read_list(f"accession,dob\n{text}".encode(), "list").cases
    except UserError:
        return
    assert all(case.accession for case in cases)


def test_only_the_accession_number_matches_and_never_another_patient(tmp_path):
    replace_list(tmp_path, "csv", [ZOE, CASE])
    assert filled_in(tmp_path, Identity(accession="0042")) == ZOE
    for given_ in (
        Identity(),
        Identity(accession="42"),
        Identity(accession="0042", patient_id="9"),
    ):
        assert filled_in(tmp_path, given_) == given_


def test_a_bad_list_leaves_the_last_and_attaching_needs_a_yes(tmp_path):
    exam_id, options = add_exam(tmp_path), ("--data-dir", tmp_path)
    for text in ("accession,mrn\nA1,77", "accession,mrn\nA2,1,2"):
        (tmp_path / "list.csv").write_text(text)
        gastrowatch("cases", "import", tmp_path / "list.csv", *options)
    for answer, expected in (("n\n", None), ("y\n", "77")):
        result = gastrowatch("cases", "attach", exam_id[:8], "A1", *options, input=answer)
        assert "Patient id: 77" in result.stdout
        assert (exam_in(tmp_path, exam_id)["case"] or {}).get("patient_id") == expected
