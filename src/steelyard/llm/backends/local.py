"""What the backends that load weights share: the files' identity, and a process to run them in."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from msgspec import to_builtins

from steelyard.core.digests import digest_json
from steelyard.core.errors import InputError
from steelyard.core.wording import listed
from steelyard.llm.backends.model_process import ModelProcess
from steelyard.llm.backends.tokens import Codec
from steelyard.llm.backends.weights import Source, Weights, find_weights
from steelyard.llm.faults import ModelError
from steelyard.llm.messages import Request, Response
from steelyard.llm.model import Abilities, Backend, Loading, Model

_DTYPES = ("auto", "bfloat16", "float16", "float32", "half", "float")


def from_pretrained(kind: Any, source: Source, **options: object) -> Any:
    """The cache is tried first: offline, transformers would retry for minutes before using it."""
    if source.commit:
        with suppress(OSError):
            return kind.from_pretrained(
                source.name, revision=source.commit, local_files_only=True, **options
            )
    return kind.from_pretrained(source.name, revision=source.commit, **options)


class Runner(ABC):
    """The part that imports the library. It is made in the model's own process."""

    def __init__(self, weights: Weights, loading: Loading) -> None:
        from transformers import AutoTokenizer

        self.weights, self.loading = weights, loading
        self.codec = Codec(
            from_pretrained(
                AutoTokenizer,
                weights.tokenizer,
                trust_remote_code=loading.trust_remote_code,
                **({"gguf_file": weights.gguf_file} if weights.gguf_file else {}),
            )
        )
        # Where its files are missing, the library may make an empty tokenizer without a word.
        if set(self.codec.tokenizer.get_vocab()) <= set(self.codec.tokenizer.all_special_tokens):
            raise InputError(f"{weights.tokenizer.name} has no tokenizer. Save one beside it.")

    def abilities(self) -> Abilities:
        prompts, choices = self.call_size()
        return Abilities(
            chats=self.codec.chats,
            continues=True,
            prefills=self.codec.prefills,
            choices=choices,
            prompts=prompts,
            concurrency=1,
        )

    @abstractmethod
    def call_size(self) -> tuple[int, int]:
        """The most prompts in a call, and the most choices for each."""

    @abstractmethod
    def load(self) -> None: ...

    @abstractmethod
    def complete(self, requests: Sequence[Request]) -> list[Response]: ...


class LocalBackend(Backend):
    runner: type[Runner]
    libraries: tuple[str, ...]
    """Those whose version can change a reply."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        if model.loading.dtype not in (None, *_DTYPES):
            raise InputError(f"--dtype is {model.loading.dtype}. Choose from {listed(_DTYPES)}.")
        self._stamps: object = None

    def abilities(self) -> Abilities:
        return self._abilities

    def content(self) -> str:
        return self._content

    def start(self) -> None:
        self.content()  # before loading, so that the check below covers both readings
        self._process.call("load")
        # Looking again finds a file that was added, too. A Hub model is pinned by its commit.
        if self._stamps and find_weights(self.model).stamps() != self._stamps:
            raise ModelError(
                f"The files of {self.model.name} changed while they were being read. "
                "Try again once nothing writes there."
            )

    def complete(self, requests: Sequence[Request]) -> list[Response]:
        responses: list[Response] = self._process.call("complete", requests)
        return responses

    def release(self) -> None:
        vars(self).pop("_process", None)  # the process ends with that object

    @cached_property
    def _weights(self) -> Weights:
        weights = find_weights(self.model)
        self._stamps = weights.stamps()
        return weights

    @cached_property
    def _content(self) -> str:
        versions = {}
        for library in [*self.libraries, *(["peft"] if self._weights.adapter else [])]:
            with suppress(PackageNotFoundError):
                versions[library] = version(library)
        return digest_json(self._weights.digest(), versions, to_builtins(self.model.loading))

    @cached_property
    def _process(self) -> ModelProcess:
        return ModelProcess(self.model.name, self.runner, self._weights, self.model.loading)

    @cached_property
    def _abilities(self) -> Abilities:
        abilities: Abilities = self._process.call("abilities")
        return abilities
