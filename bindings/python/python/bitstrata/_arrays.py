"""Columns and frames in the few shapes that the native module reads. It imports none of their makers."""

import importlib.util
import re
from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import Any, Protocol

from ._errors import InvalidArgumentError


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class ArrowArray(Protocol):
    def __arrow_c_array__(self, requested_schema: Any = None) -> object: ...


Ids = Iterable[int] | Iterable[str] | ArrowStream | ArrowArray
Frame = ArrowStream | Mapping[str, Any]


def column(values: Any) -> object:
    if isinstance(values, str | bytes | bytearray):
        raise TypeError(f"expected many values, not one {type(values).__name__}: put it in a list")
    if _maker(values) == "pandas" and values.ndim == 2:
        if values.shape[1] != 1:
            raise InvalidArgumentError(f"expected one column, not {values.shape[1]}")
        values = values.iloc[:, 0]
    if hasattr(getattr(values, "dtype", None), "newbyteorder"):
        return _of_numpy(values.to_numpy() if hasattr(values, "to_numpy") else values)
    return values if _is_arrow(values) else list(values)


def frame(table: Any, flags: Mapping[str, object]) -> object:
    maker = _maker(table)
    if maker == "pandas":
        table = table.reset_index() if set(table.index.names) - {None, *table.columns} else table
    elif maker == "polars":
        table = table.lazy().collect().to_dict()
    elif _is_arrow(table):
        return table
    if not hasattr(table, "items"):
        raise TypeError(f"expected a path, a data frame or a dict of columns, not {type(table)}")
    columns = [(str(name), values) for name, values in table.items()]
    # The others are only listed, so they cost nothing and may hold anything.
    named = _named_in(flags)
    return [(name, column(values) if _letters(name) in named else []) for name, values in columns]


def _named_in(flags: Mapping[str, object]) -> set[str]:
    """Every name that a flag may give a column: in `NAME=COLUMN.FIELD:DECIMALS`, each part."""
    names = set()
    for keyword in ("id", "time", "event", "property", "number"):
        given = flags.get(keyword, [])
        for text in given if isinstance(given, list | tuple) else [given]:
            parts = re.split("[=.:]", str(text))
            ends = combinations(range(len(parts) + 1), 2)
            names |= {_letters("".join(parts[start:end])) for start, end in ends}
    return names


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _maker(value: object) -> str:
    makers = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    return min(makers & {"pandas", "polars"}, default="")


def _is_arrow(value: Any) -> bool:
    if _maker(value) == "pandas":
        # It has the methods even without pyarrow, and would give a period as a bare number.
        kind = repr(getattr(value, "dtype", ""))
        if not importlib.util.find_spec("pyarrow") or "period[" in kind or "interval[" in kind:
            return False
    return hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__")


def _of_numpy(array: Any) -> object:
    if array.ndim != 1:
        raise InvalidArgumentError(f"expected an array of one dimension, not of {array.ndim}")
    kind = "masked" if hasattr(array, "mask") else array.dtype.kind
    if kind == "M":
        seconds = array.astype("datetime64[s]").view("int64")
        return memoryview(seconds), array.dtype.str.endswith(("D]", "W]", "M]", "Y]"))
    if kind == "f":
        return memoryview(array.astype("float32" if array.itemsize <= 4 else "float64"))
    if kind in ("i", "u"):
        is_wide = kind == "u" and array.itemsize == 8
        return memoryview(array.astype("uint64" if is_wide else "int64", copy=False))
    return array.tolist()
