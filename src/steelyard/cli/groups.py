"""Options that several commands share, declared once as the parameters of a function."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

Command = Callable[..., None]


def with_options(**groups: Callable[..., Any]) -> Callable[[Command], Command]:
    """Puts each group's options in the place of the command's parameter of that name.

    The command gets the group ready to call, and so decides when its imports happen. It gives
    the keyword-only arguments itself.
    """

    def decorate(command: Command) -> Command:
        members = {name: _options(group) for name, group in groups.items()}

        @functools.wraps(command)
        def merged(**given: Any) -> None:
            for name, group in groups.items():
                given[name] = functools.partial(group, **{n: given.pop(n) for n in members[name]})
            command(**given)

        parameters = [
            each.replace(kind=each.KEYWORD_ONLY)
            for name, own in inspect.signature(command).parameters.items()
            for each in members.get(name, {name: own}).values()
        ]
        merged.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        merged.__annotations__ = {each.name: each.annotation for each in parameters}
        return merged

    return decorate


def _options(group: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(group).parameters
    return {name: each for name, each in parameters.items() if each.kind != each.KEYWORD_ONLY}
