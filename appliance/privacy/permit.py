"""What it takes to call something clean. No module outside this package may import it."""

from typing import final


@final
class Permit:
    """It carries nothing. Its type is the point."""


PERMIT = Permit()


def check(permit: Permit) -> None:
    if permit is not PERMIT:
        raise TypeError("only the privacy gate may call a picture clean")
