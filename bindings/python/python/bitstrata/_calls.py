"""Keywords as a subcommand's flags, and its warnings as Python's."""

import inspect
import os
import warnings
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time, timedelta

from ._errors import DataWarning
from ._native import Answer

Path = str | os.PathLike[str]
Day = date | str
Duration = timedelta | str


def arguments(keywords: Mapping[str, object], *positionals: object) -> list[str]:
    line = []
    for keyword, given in keywords.items():
        flag = "--" + keyword.rstrip("_").replace("_", "-")
        if given is True:
            line.append(flag)
        elif given is not None and given is not False:
            values = given if isinstance(given, list | tuple) else [given]
            # With the equals sign, and after the dashes, no value can pass for a flag.
            line += [f"{flag}={_spelled(value)}" for value in values]
    return [*line, "--", *map(_spelled, positionals)]


def _spelled(value: object) -> str:
    if isinstance(value, timedelta):
        return f"{value // timedelta(seconds=1)}s"
    if isinstance(value, bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Iterable) and not isinstance(value, str):
        raise TypeError(f"expected one value, not a {type(value).__name__}; unpack it with *")
    if isinstance(value, datetime) and value.tzinfo is None and value.time() == time():
        value = value.date()
    return value.isoformat() if isinstance(value, date) else str(value)


def warned(answer: Answer) -> Answer:
    # Python shows a warning once for each line, which should be the user's.
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    for warning in answer.warnings():
        warnings.warn(warning, DataWarning, stacklevel=level)
    return answer


def summary(answer: Answer) -> str:
    return "\n".join(warned(answer).messages())
