"""Typed records from the tables in recipes, catalogues and checkpoints."""

import dataclasses
import types
import typing
from typing import Any, Literal, TypeVar

T = TypeVar("T")


def parse(cls: type[T], table: object) -> T:
    """Build the dataclass `cls`, raising ValueError for unknown, missing or mistyped keys."""
    if not isinstance(table, dict):
        raise ValueError(f"expected a table, not {table!r}")
    hints = typing.get_type_hints(cls)
    known = [field.name for field in dataclasses.fields(cls)]  # type: ignore[arg-type]
    if unknown := sorted(set(table) - set(known)):
        raise ValueError(f"unknown setting '{unknown[0]}' (known: {', '.join(known)})")
    values = {key: _convert(key, hints[key], value) for key, value in table.items()}
    try:
        return cls(**values)
    except TypeError as error:
        raise ValueError(str(error).partition("() ")[2]) from error


def _convert(key: str, hint: Any, value: Any) -> Any:
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):  # only `X | None` is used
        return None if value is None else _convert(key, args[0], value)
    if origin is Literal:
        if value not in args:
            raise ValueError(f"'{key}' is {value!r}, not one of {', '.join(map(str, args))}")
        return value
    if origin is tuple and isinstance(value, list | tuple) and (args[-1] is ... or len(args) == len(value)):
        return tuple(_convert(key, args[0], item) for item in value)
    if origin is dict and isinstance(value, dict):
        return {name: _convert(f"{key}.{name}", args[1], item) for name, item in value.items()}
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return parse(hint, value)
    if hint is float and type(value) is int:
        return float(value)
    if hint is Any or type(value) is hint:
        return value
    raise ValueError(f"'{key}' cannot be {value!r}")
