"""Checks of users' functions, with errors that show the working form."""

import inspect
from collections.abc import Callable
from typing import Any


def check_call(function: Callable[..., Any], rule: str, /, *args: Any, **kwargs: Any) -> None:
    """Raise an error that states ``rule`` unless ``function`` takes such arguments."""
    try:
        # A decorator may well take other arguments than the function that it wraps.
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):  # compiled functions show none
        return
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        raise TypeError(f"{rule}; got a function of {signature}: {error}.") from None


def check_takes_rows(name: str, function: Callable[..., Any]) -> None:
    """Raise if ``function`` takes one argument per factor, as an oracle does, and not a table."""
    rule = f"{name} must take many rows as one table, as in `lambda X: f(X['a'], X['b'])`"
    check_call(function, rule, None)
