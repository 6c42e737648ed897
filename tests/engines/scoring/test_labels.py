import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.clinical.anatomy import REGIONS
from appliance.errors import UserError
from engines.scoring.labels import Span, labels_beside, write_labels

CLEAN = [Span(0.0, 1.5, ("antrum",)), Span(62.0, 75.5, ("body-retroflexed", "fundus"))]


def read(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    return labels_beside(tmp_path / "a.mp4")


@pytest.mark.parametrize(
    "text",
    [
        "from_s,to_s,site\n0,1.5,antrum\n62,75.5,body-retroflexed|fundus\n",
        "\ufeffFrom_s;To_s;Site\r\n0;1,5;Antrum\r\n62;75,5;Fundus | Body, retroflexed\r\n;;\r\n",
        "site\tfrom s\tto s\tnote\nL5|G4\t1:02\t0:01:15.5\tpoor\n A1 \t0\t1.5 s\n",
    ],
)
def test_labels_read_alike_however_they_were_saved(tmp_path, text):
    assert read(tmp_path, text) == CLEAN


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("", "labels nothing"),
        ("0,1,pylorus", "line 2, has the site 'pylorus'"),
        ("0,1,", "line 2, has the site ''"),
        ("0,nan,antrum", "line 2, has the time 'nan'"),
        ("-1,2,antrum", "has the time '-1'"),
        ("0,1:75,antrum", "has the time '1:75'"),
        ("3,3,antrum", "does not end after it begins"),
        ("5,9,body\n0,6,antrum", "lines 3 and 2, overlap"),
    ],
)
def test_bad_labels_are_refused_by_line(tmp_path, rows, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, f"from_s,to_s,site\n{rows}\n")


@given(
    st.lists(
        st.tuples(st.integers(1, 9999), st.sets(st.sampled_from(REGIONS), min_size=1)), min_size=1
    )
)
def test_what_is_written_is_read_back(tmp_path_factory, parts):
    spans, start = [], 0
    for length, sites in parts:
        spans.append(Span(start / 10, (start + length) / 10, tuple(sorted(sites))))
        start += length
    write_labels(video := tmp_path_factory.getbasetemp() / "a.mp4", spans)
    assert labels_beside(video) == spans
