import re
import subprocess
import threading

from prometheus_client.parser import text_string_to_metric_families

from appliance import bundled
from appliance.capture.video import VideoFile
from appliance.console.metrics import new_token
from appliance.control.inputs import Controls
from appliance.exam.events import Press
from appliance.jobs.scheduler import note_trouble
from appliance.pipeline.assembly import Sinks, assemble
from appliance.records.deliveries import add_to_queue
from tests.archives import CASE, PLANTED, add_exam, files_holding, tool
from tests.fakes import gastrowatch, until

RULES = bundled.DEFAULTS.with_name("alerts.yml")


def scraped(visitor, token):
    return visitor.get("/metrics", headers={"Authorization": f"Bearer {token}"})


def samples(text):
    return {
        (sample.name.removeprefix("gastrowatch_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_only_the_latest_token_opens_them(visit, settings):
    visitor = visit("technician")
    assert {scraped(visitor, guess).status_code for guess in ("", "é", "guess")} == {401}
    old = new_token(settings.data_dir)
    new = gastrowatch("metrics-token", "--data-dir", settings.data_dir).stdout.strip()
    assert [scraped(visitor, token).status_code for token in (old, new)] == [401, 200]
    assert not files_holding(settings.data_dir, new)
    found = samples(scraped(visitor, new).text)
    assert (found["analysing",], found["backup_age_seconds",]) == (0, float("inf"))


def test_they_give_the_live_figures_and_nothing_of_the_patient(visit, settings):
    visitor, token = visit(), new_token(folder := settings.data_dir)
    add_to_queue(folder, "pacs", exam_id := add_exam(folder, case=CASE))
    note_trouble(folder, "PACS", f"{PLANTED} was refused")
    source = VideoFile(bundled.PHANTOM_CLIP, settings.capture)
    controls = Controls(script=[(0.0, Press("hold", PLANTED, PLANTED))])
    with assemble(settings, source, True, Sinks(devices=True), controls) as pipeline:
        (running := threading.Thread(target=pipeline.loop.run)).start()
        try:
            until(lambda: pipeline.loop.drawn > 10, 60)
            text = until(lambda: "latency" in (t := scraped(visitor, token).text) and t, 30)
        finally:
            pipeline.loop.stop()
            running.join()
    found = samples(text)
    assert found["frames_captured_total",] >= found["latency_seconds_count",] > 10
    assert (found["queued_exams", "pacs"], found["task_failing", "PACS"]) == (1, 1)
    assert (found["fault", "record"], found["disk_free_bytes",] > 0) == (0, True)
    assert PLANTED not in text
    assert exam_id[:8] not in text
    subprocess.run([tool("promtool"), "check", "metrics"], input=text, text=True, check=True)
    subprocess.run([tool("promtool"), "check", "rules", RULES], check=True)
    assert set(re.findall(r"gastrowatch_(\w+)", RULES.read_text())) <= {key[0] for key in found}
