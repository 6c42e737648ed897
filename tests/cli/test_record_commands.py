import re
from datetime import date, datetime, timedelta, timezone

import pydicom

from tests.archives import (
    CASE,
    DAY,
    PASSWORD,
    PLANTED,
    add_exam,
    files_holding,
    free_port,
    ids_in,
    listening,
    tool,
)
from tests.fakes import gastrowatch, json_of


def said(box, *arguments, **options):
    result = gastrowatch(*arguments, "--data-dir", box, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def config_for(peer, port, folder):
    path = folder / "box.toml"
    path.write_text(f'[dicom.{peer}]\nhost = "127.0.0.1"\nport = {port}\ntitle = "ENDO"')
    return path


def test_logins_and_sticks_are_listed_until_they_are_taken_away(tmp_path):
    box = tmp_path / "box"
    said(box, "users", "add", "doc", "--role", "auditor", input=PASSWORD)
    stick = said(box, "sticks", "enrol", tmp_path).split()[-1]
    assert said(box, "users", "list") == "doc auditor"
    assert re.fullmatch(rf"{stick} [\d-]+ pseudonyms", said(box, "sticks", "list"))
    said(box, "users", "remove", "doc")
    said(box, "sticks", "revoke", stick)
    assert said(box, "users", "list") == said(box, "sticks", "list") == ""


def test_an_exam_is_sent_and_erased_and_pruned_once_it_is_backed_up(tmp_path):
    box, disk, port = tmp_path / "box", tmp_path / "disk", free_port()
    then = datetime.now(timezone.utc) - timedelta(days=40)
    exam_id = add_exam(box, (then - DAY) / timedelta(minutes=1), CASE)
    with listening([tool("storescp"), "+xa", "--ignore", port], port):
        sent = said(box, "send", exam_id[:8], "--config", config_for("pacs", port, tmp_path))
    assert sent == "Sent 1; 0 waiting"
    assert said(box, "cases", "erase", exam_id, "--yes").endswith("\nErased from 1 exam")
    assert files_holding(box, PLANTED) == []
    said(box, "backup", "--out", disk)
    assert said(box, "prune", disk, "--keep-days", 60) == "Removed 0 exams"
    assert "add --trust-dates\nRemoved 0" in said(box, "prune", disk, "--keep-days", 30)
    assert said(box, "prune", disk, "--keep-days", 30, "--trust-dates") == "Removed 1 exam"
    assert ids_in(box) == []


def test_todays_worklist_is_fetched(tmp_path):
    (served := tmp_path / "lists" / "ENDO").mkdir(parents=True)
    (served / "lockfile").touch()
    for ahead in range(2):  # one case a day, so that midnight changes nothing
        step, entry = pydicom.Dataset(), pydicom.Dataset()
        day = date.today() + timedelta(days=ahead)
        step.Modality, step.ScheduledProcedureStepStartDate = "ES", f"{day:%Y%m%d}"
        entry.AccessionNumber, entry.ScheduledProcedureStepSequence = f"A{ahead}", [step]
        entry.save_as(served / f"{ahead}.wl", implicit_vr=True)
    config = config_for("worklist", port := free_port(), tmp_path)
    with listening([tool("wlmscpfs"), "-s", "-dfr", "-dfp", served.parent, port], port):
        assert said(tmp_path / "box", "cases", "fetch", "--config", config) == "Listed 1 case"


def test_the_list_of_exams_says_what_it_leaves_out(tmp_path):
    exam_ids = [add_exam(tmp_path) for _ in range(3)]
    table = gastrowatch("exams", "--last", 2, "--data-dir", tmp_path).stdout
    assert [exam_id[:8] in table for exam_id in exam_ids] == [False, True, True]
    assert "Before these: 1 exam." in table
    assert [exam["id"] for exam in json_of("exams", "--data-dir", tmp_path)] == exam_ids
    assert json_of("exams", "--to", "2020-01-01", "--data-dir", tmp_path) == []
