"""Return values as plain data: the only thing that leaves a sample's process.

The format is MessagePack. A container that it lacks is an array that starts with a tag. Equal bytes
mean equal values, so most outputs are never decoded. The fork server imports this module, so
anything that only rare values need is imported where it is used.
"""

import builtins
import sys
from collections import ChainMap, OrderedDict, UserDict, UserList, UserString, deque
from collections.abc import Callable, Iterator
from types import MappingProxyType
from typing import Any

from msgpack import ExtType, Packer, unpackb

# Our own copy, whatever a sample does to the real ones.
globals()["__builtins__"] = dict(vars(builtins))

PART_LENGTHS: dict[type, int] = {list: 4096, tuple: 4096, str: 1 << 20, bytes: 1 << 20}
"""A longer value is encoded in parts of this length, so that it is never held twice."""

_BIG_INT, _TUPLE, _SET, _FROZENSET, _COMPLEX, _FRACTION, _DECIMAL, _DEQUE, _RANGE = range(9)
_TAGS = [ExtType(code, b"") for code in range(9)]
_TUPLE_TAG = _TAGS[_TUPLE]
_MAX_FRACTION_BITS = 100_000

_COLLECTION_TAGS: dict[type, int] = {tuple: _TUPLE, set: _SET, frozenset: _FROZENSET, deque: _DEQUE}
_MAPPINGS: tuple[dict[None, None], ...] = ({}, OrderedDict())
_SET_VIEWS = [type(view) for mapping in _MAPPINGS for view in (mapping.keys(), mapping.items())]
# Each goes through the base class, so that no method of a subclass has a say.
_BASES: dict[type, Callable[[Any], Any]] = {
    list: list.copy,
    tuple: lambda value: tuple(tuple.__iter__(value)),
    dict: lambda value: dict(dict.items(value)),
    str: str.__str__,
    int: int.__index__,
    float: float.__float__,
    set: lambda value: set(set.__iter__(value)),
    frozenset: lambda value: frozenset(frozenset.__iter__(value)),
    complex: complex.__complex__,
    bytes: lambda value: b"".join([value]),
    bytearray: lambda value: b"".join([value]),
    deque: lambda value: deque(deque.__iter__(value)),
}
_WRAPPERS: dict[type, Callable[[Any], Any]] = {
    **dict.fromkeys(_SET_VIEWS, set),
    **dict.fromkeys((ChainMap, UserDict, MappingProxyType), dict),
    UserList: lambda value: list(value.data),
    UserString: lambda value: str(value.data),
}

_NUMPY_SCALARS: dict[type, Callable[[Any], Any]] = {}
"""Those that have been met, with their plain type. A long list of them is common."""


class NotPlain(Exception):
    """The value holds something that has no meaning outside its process."""


def plain(value: Any) -> Any:
    """The built-in value that a subclass, a wrapper or a NumPy scalar stands for. Not deep."""
    kind = type(value)
    if kind is bool or (kind in _BASES and kind is not bytearray):
        return value
    for base in kind.__mro__:
        if base in _BASES:
            return _BASES[base](value)
        if base in _WRAPPERS:
            return _WRAPPERS[base](value)
    if numpy := sys.modules.get("numpy"):
        if issubclass(kind, numpy.longdouble):
            return float(value)
        if issubclass(kind, numpy.generic) or (kind is numpy.ndarray and value.ndim == 0):
            return numpy.asarray(value).item()
    return value


def _is_numpy_scalar(kind: type) -> bool:
    numpy = sys.modules.get("numpy")
    if not numpy or kind.__module__ != "numpy" or kind is numpy.timedelta64:
        return False
    return issubclass(kind, numpy.number | numpy.bool_)


def _packable(value: Any) -> Any:
    if type(value) is tuple:
        return [_TUPLE_TAG, *value]
    if convert := _NUMPY_SCALARS.get(given := type(value)):
        return convert(value)
    value = plain(value)
    kind = type(value)
    if kind in (bool, int, float) and _is_numpy_scalar(given):
        _NUMPY_SCALARS[given] = kind
    if kind is int and not -(1 << 63) <= value < 1 << 64:
        return ExtType(_BIG_INT, value.to_bytes(value.bit_length() // 8 + 1, signed=True))
    if kind in (bool, int, float, str, bytes, list, dict):
        return value
    if tag := _COLLECTION_TAGS.get(kind):
        return [_TAGS[tag], *value]
    if kind is complex:
        return [_TAGS[_COMPLEX], value.real, value.imag]
    if kind is range:
        return [_TAGS[_RANGE], value.start, value.stop, value.step]
    if kind is getattr(sys.modules.get("decimal"), "Decimal", None):
        return [_TAGS[_DECIMAL], str(value)]
    if (numbers := sys.modules.get("numbers")) and issubclass(kind, numbers.Rational):
        return [_TAGS[_FRACTION], int(value.numerator), int(value.denominator)]
    raise NotPlain(f"an object of type {kind.__name__}")


def _packer(unicode_errors: str | None) -> Callable[[Any], bytes]:
    return Packer(default=_packable, strict_types=True, unicode_errors=unicode_errors).pack


encode_quickly = _packer(None)
"""As `encode`, but any failure means only that `encode` must be asked. Not for several threads."""
_encode_any_text = _packer("surrogatepass")


def encode(value: Any) -> bytes:
    """Raises `NotPlain` for a value that is not plain data."""
    try:
        try:
            return encode_quickly(value)
        except UnicodeEncodeError:
            return _encode_any_text(value)
    except ValueError:
        raise NotPlain("a value that contains itself or is nested too deeply") from None


def encode_parts(value: Any) -> Iterator[bytes]:
    """Equal values split at the same places. Each part is a value of the whole's type."""
    value = plain(value)
    length = PART_LENGTHS.get(type(value))
    if length is None or len(value) <= length:
        yield encode(value)
    else:
        for start in range(0, len(value), length):
            yield encode(value[start : start + length])


class _Tag(int):
    pass


def _fraction(terms: list[int]) -> Any:
    from fractions import Fraction

    numerator, denominator = terms
    if min(numerator.bit_length(), denominator.bit_length()) > _MAX_FRACTION_BITS:
        raise ValueError("reducing this fraction would take too long")
    return Fraction(numerator, denominator)


def _decimal(text: list[str]) -> Any:
    from decimal import Decimal

    return Decimal(*text)  # type: ignore[arg-type]


_BUILDERS: dict[int, Callable[[list[Any]], Any]] = {
    _TUPLE: tuple,
    _SET: set,
    _FROZENSET: frozenset,
    _DEQUE: deque,
    _COMPLEX: lambda parts: complex(*parts),
    _RANGE: lambda bounds: range(*bounds),
    _FRACTION: _fraction,
    _DECIMAL: _decimal,
}


def _from_extension(code: int, data: bytes) -> int:
    return int.from_bytes(data, signed=True) if code == _BIG_INT else _Tag(code)


def _from_array(items: list[Any]) -> Any:
    return _BUILDERS[items[0]](items[1:]) if items and type(items[0]) is _Tag else items


def decode(data: bytes) -> Any:
    """Safe on hostile bytes: it builds only the types above, or raises `NotPlain`."""
    try:
        return unpackb(
            data,
            ext_hook=_from_extension,
            list_hook=_from_array,
            strict_map_key=False,
            unicode_errors="surrogatepass",
        )
    except Exception:
        raise NotPlain("a value that cannot be rebuilt from plain data") from None
