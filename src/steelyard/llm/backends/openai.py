"""OpenAI's chat and base completions, at OpenAI or at any compatible server."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

from msgspec import Struct

from steelyard.llm.backends.hosted import Answer, Draft, HostedBackend, chat_messages, variable
from steelyard.llm.backends.negotiation import Settings
from steelyard.llm.backends.rejections import Rejection, connection_fault
from steelyard.llm.faults import ModelError, Setback
from steelyard.llm.messages import Finish, Prompt, Usage
from steelyard.llm.model import Abilities, Model

MAKERS_URL = "https://api.openai.com/v1"


class _Part(Struct):
    type: str = "text"
    text: str = ""
    refusal: str = ""


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None


class _Choice(Struct):
    message: _Message | None = None
    text: str | None = None
    finish_reason: str | None = None
    error: Any = None


class _InputDetails(Struct):
    cached_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _InputDetails | None = None


class _Completion(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    model: str | None = None
    system_fingerprint: str | None = None
    timings: Any = None


class OpenAIBackend(HostedBackend):
    key_variables = ("OPENAI_API_KEY",)
    snapshots = r".+-(\d{4}-\d\d-\d\d|[01]\d[0-3]\d)|ft:.+"
    able = Abilities(continues=True, choices=128)
    finishes: ClassVar[Mapping[str, Finish]] = {
        **dict.fromkeys(("stop", "eos", "eos_token", "stop_sequence", "end_turn"), "stop"),
        **dict.fromkeys(("length", "model_length", "max_tokens"), "length"),
        **dict.fromkeys(("content_filter", "refusal"), "refused"),
    }

    def __init__(self, model: Model) -> None:
        url = model.base_url or variable("OPENAI_BASE_URL") or MAKERS_URL
        super().__init__(model, url, MAKERS_URL)

    def start(self) -> None:
        key = self._key()
        import openai

        self._client = openai.OpenAI(
            api_key=key,
            base_url=self.endpoint,
            max_retries=0,
            timeout=openai.Timeout(self.model.timeout_s, connect=self._connect_timeout_s),
            http_client=openai.DefaultHttpxClient(verify=self._verifies, follow_redirects=False),
        )

    def _limit_names(self, prompt: Prompt) -> tuple[str, ...]:
        if not prompt.chat:
            return ("max_tokens",)
        # A compatible server that does not know the newer name may ignore it without a word.
        names = ("max_tokens", "max_completion_tokens")
        return names[::-1] if self._at_maker else names

    def _ask(self, prompt: Prompt, settings: Settings) -> Answer:
        import openai

        path = "/chat/completions" if prompt.chat else "/completions"
        given = {"messages": chat_messages(prompt)} if prompt.chat else {"prompt": prompt.text}
        try:
            # The typed methods are slow to import, and do not check what a server sends.
            body = self._client.post(
                path, cast_to=bytes, body={"model": self.model.name, **given, **settings}
            )
        except openai.APIStatusError as error:
            raise Rejection.of(error.response) from None
        except openai.APIConnectionError as error:
            raise connection_fault(error, self.endpoint) from None
        if body.lstrip().startswith(b"<") and self._lacks_version():
            raise self._version_fault("a web page")
        completion = self._decode(body, _Completion)
        if not prompt.chat and completion.system_fingerprint == "fp_ollama":
            raise ModelError(
                f"{self.endpoint} is Ollama's, which puts a base prompt into a chat template. "
                "Use --backend ollama, with the URL less its /v1."
            )
        drafts = [_draft(choice) for choice in completion.choices or ()]
        return Answer(drafts, _usage(completion), completion.model)

    def _fault(self, rejection: Rejection) -> ModelError | Setback:
        no_route = rejection.status in (404, 405, 501) or "Unexpected endpoint" in rejection.message
        if no_route and self._lacks_version() and self.model.name not in rejection.message.split():
            return self._version_fault(str(rejection))
        return super()._fault(rejection)

    def _lacks_version(self) -> bool:
        return not re.search(r"[^/]/v\d\w*(/openai)?$", self.endpoint)

    def _version_fault(self, answer: str) -> ModelError:
        root = re.sub(r"(/v1)?(/chat)?/completions$", "", self.endpoint)
        return ModelError(
            f"{self.endpoint} answered {answer}: the base URL usually ends in /v1, so try "
            f"--base-url {root}/v1."
        )


def _draft(choice: _Choice) -> Draft:
    message = choice.message
    ending = "error" if choice.error else choice.finish_reason
    if message is None:
        is_missing = choice.text is None and ending != "content_filter"
        return Draft(choice.text or "", None if is_missing else ending)
    content = message.content or ""
    parts = [_Part(text=content)] if isinstance(content, str) else content
    if refusal := message.refusal or "".join(part.refusal for part in parts):
        return Draft(refusal, "refusal")
    return Draft("".join(part.text for part in parts if part.type == "text"), ending)


def _usage(completion: _Completion) -> Usage | None:
    usage = completion.usage
    if usage is None or not usage.prompt_tokens or usage.completion_tokens is None:
        return None
    is_llama_cpp = completion.timings or re.match(r"b\d+-", completion.system_fingerprint or "")
    if is_llama_cpp and len(completion.choices or ()) > 1:
        return None  # It counts one choice only.
    # Some servers count reasoning in the total alone.
    output_tokens = max(usage.completion_tokens, (usage.total_tokens or 0) - usage.prompt_tokens)
    details = usage.prompt_tokens_details or _InputDetails()
    return Usage(usage.prompt_tokens, output_tokens, details.cached_tokens or 0)
