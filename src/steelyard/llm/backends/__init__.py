"""The table of backends. Each is built on its maker's own library, which an extra installs."""

from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

from steelyard.core.errors import InputError, UnsupportedError
from steelyard.core.wording import listed
from steelyard.llm.model import Backend, Model


class Entry(NamedTuple):
    class_name: str
    libraries: tuple[str, ...]
    price_list: str | None
    """The provider's id in genai-prices. None if the model runs on the user's own hardware."""


BACKENDS = {
    "openai": Entry("OpenAIBackend", ("openai",), "openai"),
    "anthropic": Entry("AnthropicBackend", ("anthropic",), "anthropic"),
    "google": Entry("GoogleBackend", ("google", "google.genai"), "google"),
    "bedrock": Entry("BedrockBackend", ("boto3",), "aws"),
    "ollama": Entry("OllamaBackend", ("ollama",), None),
    "hf": Entry("TransformersBackend", ("torch", "transformers"), None),
    "vllm": Entry("VllmBackend", ("vllm",), None),
}


def entry_for(name: str) -> Entry:
    if name not in BACKENDS:
        raise InputError(f"There is no backend {name!r}. Choose from {listed(list(BACKENDS))}.")
    return BACKENDS[name]


def open_backend(model: Model) -> Backend:
    entry = entry_for(model.backend)
    if not all(map(find_spec, entry.libraries)):
        raise UnsupportedError(
            f"The {model.backend} backend needs {entry.libraries[-1]}. Install Steelyard's extra: "
            f"pip install '.[{model.backend}]'"
        )
    backend: Backend = getattr(import_module(f"{__name__}.{model.backend}"), entry.class_name)(
        model
    )
    return backend
