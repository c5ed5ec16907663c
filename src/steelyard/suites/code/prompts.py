"""How a task is put to a model."""

from msgspec import Struct

from steelyard.core.errors import InputError
from steelyard.core.wording import listed
from steelyard.llm.messages import Prompt
from steelyard.llm.model import Abilities
from steelyard.suites.code.tasks import TaskHead

_FAST_ANSWER = "Here is a fast, self-contained solution in Python:"
_WORDINGS = {
    "instruct": (
        "Solve this problem with a self-contained Python script, in one fenced code block:",
        "Here is a self-contained solution in Python:",
    ),
    "perf-instruct": (
        "Solve this problem with a self-contained Python script that runs as fast as it can, "
        "in one fenced code block:",
        _FAST_ANSWER,
    ),
    "perf-CoT": (
        "Reason in steps, then solve this problem with a self-contained Python script that runs "
        "as fast as it can, in one fenced code block:",
        _FAST_ANSWER,
    ),
}

# The likeliest come first, as some providers take only four.
_AFTER_A_BODY = ("\ndef ", "\nclass ", "\nprint(", "\nassert ", "\nimport ", "\nfrom ")
_AFTER_A_PROGRAM = ('\n"""', "\nassert", "\nprint(", "\ndef main(")
_AFTER_ANY_CODE = ("\nif __name__", "<|endoftext|>", "<|endofmask|>")
_CLOSING_FENCE = "\n```\n"


class Wording(Struct, frozen=True, kw_only=True):
    instruction: str
    response_prefix: str
    """What a local chat model's answer is made to start with, before the opening fence."""
    system: str = ""
    force_base_prompt: bool = False


def wording_for(kind: str | None) -> Wording:
    """`kind` is an `--evalperf-type`."""
    found = {name.lower(): texts for name, texts in _WORDINGS.items()}.get(
        (kind or "instruct").lower()
    )
    if found is None:
        raise InputError(f"--evalperf-type is {kind!r}. Choose from {listed(list(_WORDINGS))}.")
    return Wording(instruction=found[0], response_prefix=found[1])


def prompt_for(task: TaskHead, wording: Wording, abilities: Abilities) -> Prompt:
    problem = task.prompt.strip() + "\n"
    if wording.force_base_prompt or not abilities.chats:
        if not abilities.continues:
            raise InputError("This backend only chats. Leave out --force-base-prompt.")
        stops = _AFTER_A_BODY if f"def {task.entry_point}(" in problem else _AFTER_A_PROGRAM
        return Prompt(text=problem, chat=False, stop=(*stops, *_AFTER_ANY_CODE))
    # The two layouts are EvalPlus's, so that its wording reproduces its prompts to the letter.
    if abilities.prefills and wording.response_prefix:
        return Prompt(
            text=f"{wording.instruction}\n```\n{problem}```\n",
            system=wording.system,
            prefill=f"{wording.response_prefix}\n```python\n",
            stop=(_CLOSING_FENCE,),
        )
    return Prompt(text=f"{wording.instruction}\n```python\n{problem}```", system=wording.system)
