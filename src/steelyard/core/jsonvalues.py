"""Users' values as JSON text. The standard library's JSON keeps NaN and integers of any size."""

import json
from collections.abc import Mapping
from typing import Any

import msgspec


def simpler(value: Any) -> Any:
    """A value that JSON lacks, one step nearer to JSON. Raises TypeError if there is none."""
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if hasattr(value, "tolist"):  # NumPy and PyTorch, arrays and scalars alike
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=to_json)
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    from pydantic_core import PydanticSerializationError, to_jsonable_python

    try:
        return to_jsonable_python(value, inf_nan_mode="constants")
    except (PydanticSerializationError, UnicodeError):
        raise TypeError(f"a value of type {type(value).__name__} has no JSON form") from None


to_json = json.JSONEncoder(default=simpler, separators=(",", ":")).encode
_quickly, _fully = msgspec.json.Decoder().decode, json.JSONDecoder().decode


def from_json(text: str) -> Any:
    """msgspec is several times as quick, but refuses NaN, infinity and lone surrogates."""
    try:
        return _quickly(text)
    except (msgspec.DecodeError, UnicodeError):
        return _fully(text)
