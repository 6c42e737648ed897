import threading
from contextlib import closing

from appliance.errors import UserError
from appliance.jobs import scheduler
from appliance.jobs.scheduler import Job, Scheduler, note_trouble, noted_troubles
from tests.fakes import until


def test_a_job_that_fails_or_hangs_is_noted_until_it_works_and_holds_up_no_other(
    tmp_path, monkeypatch
):
    mended, runs, notices = threading.Event(), [], []
    monkeypatch.setattr(scheduler, "show_notice", lambda _, words, __: notices.append(words))

    def failing(error):
        def work():
            if not mended.is_set():
                raise error

        return work

    note_trouble(tmp_path, "Off", "from before it was turned off")
    jobs = [
        Job("Backup", failing(UserError("no disk")), 0.01, 60, notice="See the backup"),
        Job("Audit", failing(KeyError("a patient's name")), 0.01, 60),
        Job("PACS", mended.wait, 0.01, 0.2),
        Job("Lists", lambda: runs.append("Lists"), 0.01, 60),
        Job("Off", lambda: runs.append("Off"), 0.01, 60, enabled=False),
    ]
    with closing(Scheduler(tmp_path, jobs).start()):
        until(lambda: len(noted_troubles(tmp_path)) == 3 and len(runs) > 3)
        assert set(noted_troubles(tmp_path)) == {
            "Backup: no disk",
            "Audit: failed with KeyError",
            "The job 'PACS' does not answer",
        }
        mended.set()
        until(lambda: not noted_troubles(tmp_path))
    assert (set(runs), notices) == ({"Lists"}, ["See the backup"])
