"""An Ollama server, through its own API, which alone takes a context length and raw prompts."""

from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar

import httpx
import ollama
from ollama._client import _parse_host

from steelyard.core.errors import InputError
from steelyard.llm.backends.hosted import (
    MOST_CONNECTIONS,
    Answer,
    Draft,
    HostedBackend,
    chat_messages,
    checked_url,
    renamed,
    variable,
)
from steelyard.llm.backends.negotiation import Settings
from steelyard.llm.backends.rejections import (
    Rejection,
    connection_fault,
    raise_if_error,
    raise_unless_success,
)
from steelyard.llm.faults import ModelError, Setback
from steelyard.llm.messages import Finish, Prompt, Usage
from steelyard.llm.model import Abilities, Model

MAKERS_URL = "https://ollama.com"

# Ollama's defaults, and a model's own, would change even a greedy reply.
_PLAIN_SAMPLING = {
    "top_k": 0,
    "min_p": 0.0,
    "repeat_penalty": 1.0,
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
}


class OllamaBackend(HostedBackend):
    key_variables = ("OLLAMA_API_KEY",)
    # The server queues what it cannot run at once, and time in its queue counts to the timeout.
    able = Abilities(continues=True, concurrency=4)
    most_stops = 16
    finishes: ClassVar[Mapping[str, Finish]] = {"stop": "stop", "length": "length"}

    def __init__(self, model: Model) -> None:
        host = model.base_url or variable("OLLAMA_HOST")
        if "://" in host:
            checked_url(host)  # The library would take localhost for a URL without a host.
        try:
            url = _parse_host(host)
        except ValueError:
            raise InputError(
                "The Ollama host is malformed: give one like http://localhost:11434."
            ) from None
        super().__init__(model, url, MAKERS_URL)

    def content(self) -> str | None:
        try:
            pulled = self._client.list().models
        except Rejection as rejection:
            raise ModelError(str(super()._fault(rejection))) from None
        except (ConnectionError, httpx.RequestError) as error:
            fault = connection_fault(error, self.endpoint)
            if isinstance(fault, ModelError):
                raise fault from None
            raise self._no_server(fault) from None
        except (ValueError, TypeError) as error:
            raise self._no_server(self._malformed(error)) from None
        name = self.model.name.lower()
        for listed in pulled:
            if (listed.model or "").lower() in (name, f"{name}:latest"):
                # The digest of a cloud model is that of a pointer to it, not of its weights.
                return None if name.endswith((":cloud", "-cloud")) else listed.digest
        raise self._not_pulled()

    def start(self) -> None:
        _ = self._client

    @cached_property
    def _client(self) -> ollama.Client:
        key = self._key()
        return ollama.Client(
            self.endpoint,
            headers={"Authorization": f"Bearer {key}"} if self.secrets() else None,
            follow_redirects=False,
            timeout=httpx.Timeout(self.model.timeout_s, connect=self._connect_timeout_s),
            verify=self._verifies,
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=MOST_CONNECTIONS),
            event_hooks={"response": [raise_unless_success, lambda it: raise_if_error(it.read())]},
        )

    def _ask(self, prompt: Prompt, settings: Settings) -> Answer:
        options = {**_PLAIN_SAMPLING, **renamed(settings, {"max_tokens": "num_predict"})}
        if self.model.loading.num_ctx is not None:
            options["num_ctx"] = self.model.loading.num_ctx
        # The server would silently drop the start of a long prompt, and the library's public
        # methods cannot forbid that.
        body = {"model": self.model.name, "options": options, "truncate": False, "shift": False}
        body["stream"] = False
        reply: ollama.ChatResponse | ollama.GenerateResponse
        try:
            if prompt.chat:
                body["messages"] = chat_messages(prompt)
                reply = self._client._request(ollama.ChatResponse, "POST", "/api/chat", json=body)
                text = reply.message.content
            else:
                body |= {"prompt": prompt.text, "raw": True}
                path = "/api/generate"
                reply = self._client._request(ollama.GenerateResponse, "POST", path, json=body)
                text = reply.response
        except (ConnectionError, httpx.RequestError) as error:
            raise connection_fault(error, self.endpoint) from None
        except (ValueError, TypeError) as error:
            raise self._malformed(error) from None
        counted = reply.prompt_eval_count
        usage = Usage(counted, reply.eval_count or 0) if counted else None
        ending = reply.done_reason if reply.done else None
        return Answer([Draft(text or "", ending)], usage, reply.model)

    def _fault(self, rejection: Rejection) -> ModelError | Setback:
        if rejection.status == 404 and "model" in rejection.message:
            return self._not_pulled()
        if "requires more system memory" in rejection.message:
            return ModelError(f"Ollama says {rejection.message}: use a smaller model or context.")
        return super()._fault(rejection)

    def _no_server(self, cause: Setback) -> ModelError:
        return ModelError(
            f"Found no Ollama server ({cause}): run `ollama serve`, or correct --base-url."
        )

    def _not_pulled(self) -> ModelError:
        name = self.model.name
        return ModelError(f"{name} is not pulled at {self.endpoint}: run `ollama pull {name}`.")
