"""What a model is asked. Of a neutral task's prompts, only the language's name differs."""

import re
from collections.abc import Sequence

from steelyard.core.errors import InputError
from steelyard.core.wording import listed
from steelyard.suites.pairs.language import Language
from steelyard.suites.pairs.tasks.manifest import Signature, Task

_REJECTION = (
    "Reject an input that is not allowed by raising an error, with a message that says why."
)
_FORM = "Reply with all of the code in one fenced block, without tests or examples."


def prompt_for(task: Task, language: Language) -> str:
    rejects = any(case.expects_contract_violation for case in task.test_cases)
    sentences = [
        _signature(task.expected_signature),
        *([_REJECTION] if rejects else []),
        f"Write it in {language.title}.",
        _FORM,
    ]
    return f"{_request(task, language).strip()}\n\n{' '.join(sentences)}"


def is_neutral(task: Task, languages: Sequence[Language]) -> bool:
    """Whether it has one prompt for both, which names neither."""
    names = "|".join(re.escape(language.title) for language in languages)
    return bool(task.prompt.strip()) and not re.search(rf"(?<!\w)(?:{names})(?!\w)", task.prompt)


def _request(task: Task, language: Language) -> str:
    if task.prompt.strip():
        return task.prompt
    for name, prompt in task.prompts.items():
        if name.lower() in (language.name, *language.aliases):
            return prompt
    raise InputError(
        f"The task {task.id} is not neutral: it has `prompts` only for "
        f"{listed(list(task.prompts))}. Give those as --languages, or give the task a `prompt`."
    )


def _signature(signature: Signature) -> str:
    parts = [f"The function is named {signature.function_name}"]
    if signature.parameter_types is not None:
        parts.append(f"takes ({', '.join(signature.parameter_types)})")
    if signature.return_type:
        parts.append(f"returns {signature.return_type}")
    return f"{', '.join(parts)}."
