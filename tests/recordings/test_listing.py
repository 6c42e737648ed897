from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.cases import cells
from appliance.errors import UserError
from appliance.recordings.listing import read_listing

HEADER = "File,Accession,Date,Endoscopist\n"


@pytest.fixture
def listed(tmp_path):
    def read(text, *files, header=HEADER):
        for name in files:
            (tmp_path / "videos" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "videos" / name).touch()
        (tmp_path / "list.csv").write_text(header + text, encoding="utf-8-sig")
        return read_listing(tmp_path / "list.csv", tmp_path / "videos")

    return read


def names(exam):
    return [file.name for file in exam.files]


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("2024-04-23", "2024-04-23 12:00"),
        ("23/04/2024", "2024-04-23 12:00"),
        ("4/23/24", "2024-04-23 12:00"),
        ("23-Apr-24", "2024-04-23 12:00"),
        ("23rd April 2024", "2024-04-23 12:00"),
        ("20240423", "2024-04-23 12:00"),
        ("2024-04-23 00:00:00", "2024-04-23 12:00"),
        ("23.04.2024 09:05", "2024-04-23 09:05"),
        ("2024-04-23T14:30:10", "2024-04-23 14:30:10"),
        ("4/23/2024 2:30 PM", "2024-04-23 14:30"),
        ("4/23/2024 12:30 AM", "2024-04-23 00:30"),
    ],
)
def test_an_exam_starts_when_the_list_says_or_else_at_noon(listed, cell, moment):
    (exam,) = listed(f"a.mp4,A1,{cell},Dr A", "a.mp4").exams
    assert exam.started_at == datetime.fromisoformat(moment).astimezone()


@given(st.dates(date(2000, 1, 1), date(2099, 12, 31)), st.booleans(), st.sampled_from("/.-"))
def test_any_date_reads_back_in_either_order(day, day_first, mark):
    form = mark.join(("%d", "%m", "%y") if day_first else ("%m", "%d", "%y"))
    assert cells.date_in(day.strftime(form), day_first, "20") == day


def test_files_with_one_accession_number_are_one_exam_in_order(listed):
    rows = [
        "p10.mp4,A1,2024-04-23,", "other.mp4,A2,2024-04-23,Dr B", "p2.mp4,A1,2024-04-23,Dr A",
        "x.mp4,-,2024-04-23,", "y.mp4,-,2024-04-23,", "p2.mp4,A1,2024-04-23,Dr A",
    ]  # fmt: skip
    listing = listed("\n".join(rows), "p10.mp4", "p2.mp4", "other.mp4", "x.mp4", "y.mp4", "z.avi")
    assert list(map(names, listing.exams)) == [
        ["p2.mp4", "p10.mp4"], ["other.mp4"], ["x.mp4"], ["y.mp4"]
    ]  # fmt: skip
    assert listing.exams[0].case.endoscopist == "Dr A"
    assert [file.name for file in listing.unlisted] == ["z.avi"]


def test_a_file_is_found_as_windows_names_it_but_never_in_another_exams_folder(listed):
    rows = [r"D:\Video\Jan\VID1.MP4", "feb/vid1", r"D:\Video\top.mp4", "vid1.mp4", "mar/vid2.mp4"]
    text = "\n".join(f"{file},A{n},2024-04-23," for n, file in enumerate(rows))
    exams = listed(text, "jan/vid1.mp4", "feb/vid1.mp4", "feb/vid2.mp4", "top.mp4").exams
    assert [exam.files[0].parent.name for exam in exams[:3]] == ["jan", "feb", "videos"]
    assert [exam.problem for exam in exams[:3]] == [""] * 3
    assert "several files" in exams[3].problem
    assert "is not in" in exams[4].problem


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.mp4,A1,01/02/2024,", "line 2: the date '01/02/2024' is ambiguous"),
        ("a.mp4,A1,45405,", "ambiguous or no date"),
        ("a.mp4,A1,,", "ambiguous or no date"),
        ("a.mp4,A1,2094-01-01,", "no recording was made on 2094"),
        ("a.mp4,A1,2024-04-23 25:00,", "no time of day"),
        ("a.mp4,1.23E+11,2024-04-23,", "spoilt the number"),
        (",A1,2024-04-23,", "names no file"),
        ("a.mp4,A1,2024-04-23,\na.mp4,A2,2024-04-23,", "line 3, gives a.mp4 again"),
        ("a.mp4,A1,2024-04-23,\nb.mp4,A1,2023-04-23,", "two dates"),
        ("a.mp4,A1,2024-04-23,Dr A\nb.mp4,A1,2024-04-23,Dr B", "two endoscopists"),
        ("", "lists no recording"),
    ],
)
def test_a_fault_of_the_list_is_named_before_anything_is_played(listed, text, cause):
    with pytest.raises(UserError, match=cause):
        listed(text, "a.mp4", "b.mp4")
