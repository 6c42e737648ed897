"""Reads files one after another. One that is bad must not cost the rest."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from appliance.errors import UserError
from appliance.records.tables import Row
from appliance.slides.attaching import JarAttachment
from appliance.slides.pages import Pages
from appliance.slides.sections import open_section
from appliance.slides.triage import Triage


def read_batch(
    files: Iterable[Path],
    mpp: float | None,
    triage: Triage,
    pages: Pages | None,
    attachment: JarAttachment | None,
) -> Iterator[Row | UserError]:
    for path in files:
        triage.pause()
        try:
            with open_section(path, mpp) as section:
                result = triage.read(path, section)
                line = result.line | (pages.add(result) if pages else {})
        except UserError as error:
            if pages:
                pages.refuse(str(error))
            yield error
            continue
        if attachment:
            attachment.attach(path, line, triage.pause)
            line |= {"exam": attachment.exam_id, "jar": attachment.jar.number}
        yield line
