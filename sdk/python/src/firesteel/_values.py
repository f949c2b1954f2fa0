"""Python's values as protobuf's."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import PurePath
from typing import Any
from uuid import UUID

from google.protobuf.duration_pb2 import Duration
from google.protobuf.struct_pb2 import NULL_VALUE, ListValue, Struct, Value
from google.protobuf.timestamp_pb2 import Timestamp

_DEEPEST = 30
_FIRST_INEXACT_INTEGER = 2**53


def to_struct(values: Mapping[str, Any], field: str = "values") -> Struct:
    """Converts a mapping of JSON's types, dates, times, decimals, UUIDs and paths.

    The last five become strings, as does an integer whose digits a double would lose.
    Errors call the mapping ``field``.
    """
    if not isinstance(values, Mapping):
        raise TypeError(f"{field} is a {type(values).__name__}; pass a dict")
    return _struct(values, field, depth=1)


def _struct(values: Mapping[Any, Any], field: str, depth: int) -> Struct:
    for key in values:
        if not isinstance(key, str):
            raise TypeError(f"{field} has the key {key!r}; keys must be strings")
    return Struct(
        fields={key: _value(value, f"{field}.{key}", depth) for key, value in values.items()}
    )


def _value(value: object, field: str, depth: int) -> Value:
    if depth > _DEEPEST:
        raise ValueError(f"{field} is nested deeper than the limit of {_DEEPEST}; flatten it")
    if value is None:
        return Value(null_value=NULL_VALUE)
    if isinstance(value, bool):
        return Value(bool_value=value)
    if isinstance(value, str):
        return Value(string_value=value)
    if isinstance(value, numbers.Integral) and abs(int(value)) >= _FIRST_INEXACT_INTEGER:
        return Value(string_value=str(int(value)))
    if isinstance(value, numbers.Real):
        if not math.isfinite(value):
            raise ValueError(f"{field} is {value}; pass a finite number, or a string")
        return Value(number_value=float(value))
    if isinstance(value, (date, time)):
        return Value(string_value=value.isoformat())
    if isinstance(value, (Decimal, UUID, PurePath)):
        return Value(string_value=str(value))
    if isinstance(value, Mapping):
        return Value(struct_value=_struct(value, field, depth + 1))
    if isinstance(value, Sequence) and not isinstance(value, (bytes, bytearray, memoryview)):
        items = [_value(item, f"{field}[{index}]", depth + 1) for index, item in enumerate(value)]
        return Value(list_value=ListValue(values=items))
    raise TypeError(f"{field} is a {type(value).__name__}; pass a string, number, list or dict")


def to_duration(value: timedelta | float | None, field: str) -> Duration | None:
    """A number counts seconds."""
    if value is None:
        return None
    if isinstance(value, (int, float)) and math.isfinite(value):
        value = timedelta(seconds=value)
    if not isinstance(value, timedelta):
        raise TypeError(f"{field} is {value!r}; pass a timedelta, or a number of seconds")
    duration = Duration()
    duration.FromTimedelta(value)
    return duration


def to_timestamp(value: date | None, field: str) -> Timestamp | None:
    """A date stands for its midnight in UTC."""
    if value is None:
        return None
    if not isinstance(value, date):
        raise TypeError(f"{field} is {value!r}; pass a date or a datetime")
    if not isinstance(value, datetime):
        value = datetime.combine(value, time.min, timezone.utc)
    if value.utcoffset() is None:
        raise ValueError(f"{field} has no time zone; give it one, such as tzinfo=timezone.utc")
    timestamp = Timestamp()
    timestamp.FromDatetime(value)
    return timestamp
