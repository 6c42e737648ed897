"""Lists as spreadsheets really save them."""

import io
from datetime import date, datetime

import openpyxl
import pytest

from appliance.cases.csv_list import read_list
from appliance.errors import UserError
from tests.fakes import gastrowatch

TEXT = "Accession,Surname,Forename\r\n0042,Müller,Zoë\r\n"


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def one(text):
    (case,) = read_list(text.encode(), "list").cases
    return case


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_each_way_that_excel_saves_text_gives_the_same_list(encoding, delimiter):
    (case,) = read_list(TEXT.replace(",", delimiter).encode(encoding), "list").cases
    assert (case.accession, case.patient_name) == ("0042", "Müller^Zoë")


@pytest.mark.parametrize(
    ("code_page", "name"), [("cp932", "山田"), ("GBK", "王伟"), ("windows-1251", "Иванов")]
)
def test_the_units_code_page_is_a_setting_and_the_import_shows_what_it_read(
    tmp_path, code_page, name
):
    (tmp_path / "list.csv").write_bytes(f"accession,name,Ward\nA,{name},3".encode(code_page))
    (tmp_path / "box.toml").write_text(f"code_page = '{code_page}'\ndata_dir = 'record'")
    done = gastrowatch("cases", "import", tmp_path / "list.csv", "--config", tmp_path / "box.toml")
    assert done.stdout == f"Listed 1 case. Names as read: {name}. Columns not used: Ward.\n"


def test_a_workbook_gives_its_cells_as_they_show():
    rows = [["Monday"], [], ["Accession", "MRN", "DOB"], ["0042", 77, datetime(1950, 3, 4)]]
    (case,) = read_list(workbook([["Notes"]], rows), "list").cases
    assert (case.accession, case.patient_id, case.birth_date) == ("0042", "77", date(1950, 3, 4))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (workbook([["Accession"], ["A"]], [["Accession"], ["B"]]), "a list on each of"),
        (workbook([["Accession"], [1.234567890123456789e18]]), "spoilt the number"),
        (workbook([["Accession"], ["A"]])[:900], "damaged or has a password"),
        (b"accession,name\nA,\x81\x8d", "neither Unicode nor"),
        (b"accession,sex\nA,yes", "write F, M or O"),
        (b"accession,dob\nA,23-Apr-20", "ambiguous"),
    ],
    ids=range(6),
)
def test_what_cannot_be_read_for_sure_is_named(content, cause):
    with pytest.raises(UserError, match=cause):
        read_list(content, "list")


def test_the_headings_and_values_that_people_write_are_read():
    assert one("Accession,Name,First name\nA,Müller,Zoë").patient_name == "Müller^Zoë"
    case = one("Accession,Patient's name,Consultant,DOB,Sex\nA,Test Person,Dr Test,23-Apr-51,W")
    assert (case.patient_name, case.endoscopist) == ("Test Person", "Dr Test")
    assert (case.birth_date, case.sex) == (date(1951, 4, 23), "F")
    assert one("Accession,MRN\nA,7\nTotal,1").accession == "A"
    both = read_list(b"Accession,Consultant,Endoscopist\nA,One,Two", "list")
    assert (both.cases[0].endoscopist, both.unused) == ("Two", ["Consultant"])
