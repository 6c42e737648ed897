"""The `gastrowatch` command. Each subcommand imports what it needs, so that --help is quick."""

import os
import sys

import click

from appliance import __version__
from appliance.cli import (
    backups,
    cases,
    commissioning,
    console,
    engines,
    exams,
    exports,
    live,
    provision,
    signals,
    slides,
    sticks,
    stills,
)
from appliance.cli.options import complain
from appliance.errors import UserError


@click.group()
@click.version_option(__version__)
def gastrowatch() -> None:
    """Shows blind spots and lesions during a gastroscopy, and keeps a record for audit.

    Research software, not a certified medical device.
    """


for command in (
    live.run, live.replay, live.demo, live.bench, stills.analyse, exams.exams, exams.explain,
    exports.export, exports.verify, exports.send,
    backups.backup, backups.restore, backups.prune, backups.confirm_date,
    exports.data_set, exports.audit,
    console.console, console.users, console.metrics_token, cases.cases, sticks.sticks,
    signals.signals, engines.engines, commissioning.doctor, commissioning.calibrate,
    provision.provision, slides.slide, slides.diagnosis,
):  # fmt: skip
    gastrowatch.add_command(command)


def main() -> None:
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")  # our own line says what went wrong
    try:
        sys.exit(gastrowatch(standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.UsageError as error:
        complain(f"{error.format_message()} See --help.")
        sys.exit(2)
    except click.Abort:
        sys.exit(130)
    except UserError as error:
        complain(str(error))
        sys.exit(1)
    except OSError as error:
        complain(f"{error.filename or 'a file'}: {error.strerror}; check the path and the disk")
        sys.exit(1)
