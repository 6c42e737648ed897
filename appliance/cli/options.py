"""Options and output that several commands share."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import Any

import click

from appliance.errors import UserError

PATH = click.Path(path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON on stdout.")
magnified_option = click.option(
    "--magnified", is_flag=True, help="The view is magnified, for tasks that need it to be."
)


identified_option = click.option(
    "--identified", is_flag=True, help="Give names and numbers, not pseudonyms."
)


device_option = click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto")


@contextmanager
def needing_train_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise UserError(
            f"{error.name} is missing; install gastrowatch with its train extra"
        ) from error


def day_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --from and --to, and passes them on as `days`."""
    day = click.DateTime(["%Y-%m-%d"])

    @click.option("--from", "first", type=day, help="The first day.")
    @click.option("--to", "last", type=day, help="The last day.")
    @wraps(command)
    def pair(first: datetime | None, last: datetime | None, **rest: Any) -> Any:
        if first and last and last < first:
            raise click.UsageError("--to is before --from.")
        return command(days=(first and first.date(), last and last.date()), **rest)

    return pair


def with_settings(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --config, --data-dir and --pack, and passes them on as one `settings`."""

    @click.option("--config", type=PATH, envvar="GASTROWATCH_CONFIG", help="A file of settings.")
    @click.option("--data-dir", type=PATH, help="The folder that holds the record.")
    @click.option("--pack", type=PATH, help="A pack's folder, in place of the active pack.")
    @wraps(command)
    def load(config: Path | None, data_dir: Path | None, pack: Path | None, **rest: Any) -> Any:
        from appliance.settings.reading import load_settings

        return command(settings=load_settings(config, data_dir, pack), **rest)

    return load


def config_path() -> Path | None:
    """The file that the running command's settings came from."""
    path: Path | None = click.get_current_context().params["config"]
    return path


def at_low_priority(command: Callable[..., Any]) -> Callable[..., Any]:
    """For heavy work, which gives way if the box is watching. It goes below `with_settings`."""

    @wraps(command)
    def lower_if_live(settings: Any, **rest: Any) -> Any:
        from appliance.control import client
        from appliance.system import priority

        if client.ask(settings.data_dir):
            priority.lower_process()
        return command(settings=settings, **rest)

    return lower_if_live


def with_exam_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds what may differ from one list to the next. It goes below `with_settings`."""
    types = click.Choice(["diagnostic", "altered-anatomy", "therapeutic", "aborted"])

    @click.option("--protocol", help="regions, sss, wisense, bsg, esge, weo, or a TOML file.")
    @click.option("--type", "exam_type", type=types, help="What each exam begins as.")
    @click.option("--record-only", is_flag=True, help="Show and sound nothing but faults.")
    @wraps(command)
    def amend(
        settings: Any, protocol: str | None, exam_type: str | None, record_only: bool, **rest: Any
    ) -> Any:
        given = {"protocol": protocol, "type": exam_type, "record_only": record_only}
        exam = settings.exam.model_copy(update={k: v for k, v in given.items() if v})
        return command(settings=settings.model_copy(update={"exam": exam}), **rest)

    return amend


def print_json(document: object) -> None:
    click.echo(json.dumps(document))


def print_json_list(documents: Iterable[str]) -> None:
    """One at a time, so that memory does not grow with the record."""
    before = "["
    for document in documents:
        click.echo((before + document).encode(), nl=False)
        before = ", "
    click.echo("[]" if before == "[" else "]")


def complain(message: str) -> None:
    click.echo(f"gastrowatch: {' '.join(message.splitlines())}", err=True)
