"""The token that makes a clean picture. No module outside this package may import it."""

from typing import final


@final
class Permit:
    """Only its type is checked."""


PERMIT = Permit()


def check(permit: Permit) -> None:
    if permit is not PERMIT:
        raise TypeError("only the privacy gate may call a picture clean")
