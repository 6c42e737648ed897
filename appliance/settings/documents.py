"""Checked documents: settings, profiles, recipes and manifests."""

import sys
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from appliance.errors import UserError, first_problem

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

LARGEST_BYTES = 100_000
LONGEST_LINE = 2_000  # the parser's work grows with the square of a dotted key's length


class Document(BaseModel):
    """Immutable, and refuses keys that it does not know."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


D = TypeVar("D", bound=Document)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_BYTES + 1)
        if len(content) > LARGEST_BYTES:
            raise UserError(
                f"{path} is over the limit of {LARGEST_BYTES // 1000} kB for a TOML file;"
                " check that it is the right file"
            )
        lines = [line.decode("utf-8-sig") for line in content.splitlines()]
        for number, line in enumerate(lines, 1):
            if len(line) > LONGEST_LINE:
                raise UserError(
                    f"{path}: line {number} is over the limit of {LONGEST_LINE} characters;"
                    " break it up"
                )
        return tomllib.loads("\n".join(lines))
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; check the path") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text; save it again as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}; correct that line") from error
    except RecursionError as error:
        raise UserError(f"{path} nests its brackets too deeply; correct it") from error


def checked(kind: type[D], values: dict[str, Any], origin: Path, manual: str) -> D:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise UserError(f"{origin}: {first_problem(error)}; see docs/{manual}") from error


def ours_or_file(name: str, folder: Path, kind: str, *also: str) -> Path:
    """A TOML file, or one of those in our folder by its name. The caller handles `also`."""
    ours = {path.stem: path for path in sorted(folder.glob("*.toml"))}
    if name not in ours and not names_a_file(name):
        choices = ", ".join([*also, *ours])
        raise UserError(f"there is no {kind} {name}; use {choices} or a .toml file")
    return ours.get(name, Path(name))


def names_a_file(name: str) -> bool:
    return name.lower().endswith(".toml")
