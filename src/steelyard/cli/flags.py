"""Accepts flags as scripts written for EvalPlus spell them."""

_SWITCHES = frozenset(
    {"--base-only", "--i-just-wanna-run", "--test-details", "--mini", "--noextreme"}
)
_TRUTH = {"true": True, "1": True, "false": False, "0": False}


def normalised(arguments: list[str]) -> list[str]:
    """`--base_only`, `--base-only=True` and `--base-only True` all become `--base-only`."""
    result: list[str] = []
    waiting = arguments[::-1]
    while waiting:
        argument = waiting.pop()
        if argument == "--":
            return [*result, argument, *reversed(waiting)]
        if not argument.startswith("--"):
            result.append(argument)
            continue
        flag, equals, value = argument.partition("=")
        flag = flag.replace("_", "-")
        if flag in _SWITCHES and not equals and waiting and waiting[-1].lower() in _TRUTH:
            value = waiting.pop()
        if flag in _SWITCHES and value.lower() in _TRUTH:
            result += [flag] if _TRUTH[value.lower()] else []
        elif flag.replace("--no", "--", 1) not in _SWITCHES or flag in _SWITCHES:
            result.append(flag + equals + value)
    return result
