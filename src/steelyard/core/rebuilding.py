"""What the source captured from a script or notebook calls to rebuild its objects."""

from collections.abc import Callable, Iterable
from typing import Any


def rebuilt(
    make: Callable[..., Any],
    arguments: tuple[Any, ...],
    state: Any = None,
    items: Iterable[Any] | None = None,
    entries: Iterable[tuple[Any, Any]] | None = None,
) -> Any:
    """An object, from what its `__reduce__` says of it."""
    value = make(*arguments)
    if state is not None and hasattr(value, "__setstate__"):
        value.__setstate__(state)
    elif state is not None:
        for attributes in state if isinstance(state, tuple) else (state,):
            for name, attribute in (attributes or {}).items():
                object.__setattr__(value, name, attribute)
    for item in items or ():
        value.append(item)
    for key, entry in entries or ():
        value[key] = entry
    return value


def with_attributes(function: Any, attributes: dict[str, Any]) -> Any:
    for name, attribute in attributes.items():
        setattr(function, name, attribute)
    return function
