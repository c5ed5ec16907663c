"""Anthropic's Messages API."""

from collections.abc import Mapping
from typing import ClassVar

from msgspec import Struct

from steelyard.llm.backends.hosted import Answer, Draft, HostedBackend, renamed, variable
from steelyard.llm.backends.negotiation import Settings
from steelyard.llm.backends.rejections import Rejection, connection_fault
from steelyard.llm.messages import Finish, Prompt, Usage
from steelyard.llm.model import Model

MAKERS_URL = "https://api.anthropic.com"
# From 4.6 on, a name without a date is a snapshot. Before that, it is an alias.
DATELESS_SNAPSHOTS = r"claude-[a-z]+-(4-[6-9]|[5-9](-\d)?)"


class _Block(Struct):
    type: str
    text: str = ""


class _Usage(Struct):
    input_tokens: int
    output_tokens: int
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None


class _Message(Struct):
    content: list[_Block]
    stop_reason: str | None = None
    usage: _Usage | None = None
    model: str | None = None


class AnthropicBackend(HostedBackend):
    key_variables = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    snapshots = rf".+-\d{{8}}|{DATELESS_SNAPSHOTS}"
    most_stops = 16
    finishes: ClassVar[Mapping[str, Finish]] = {
        "end_turn": "stop",
        "stop_sequence": "stop",
        "max_tokens": "length",
        "model_context_window_exceeded": "length",
        "refusal": "refused",
    }

    def __init__(self, model: Model) -> None:
        url = model.base_url or variable("ANTHROPIC_BASE_URL") or MAKERS_URL
        super().__init__(model, url, MAKERS_URL)

    def start(self) -> None:
        key = self._key()
        import anthropic

        is_token = self._key_name() == "ANTHROPIC_AUTH_TOKEN"
        self._client = anthropic.Anthropic(
            api_key=None if is_token else key,
            auth_token=key if is_token else None,
            base_url=self.endpoint,
            max_retries=0,
            timeout=anthropic.Timeout(self.model.timeout_s, connect=self._connect_timeout_s),
            http_client=anthropic.DefaultHttpxClient(verify=self._verifies, follow_redirects=False),
        )

    def _ask(self, prompt: Prompt, settings: Settings) -> Answer:
        import anthropic

        request = {
            "model": self.model.name,
            "messages": [{"role": "user", "content": prompt.text}],
            **({"system": prompt.system} if prompt.system else {}),
            **renamed(settings, {"stop": "stop_sequences"}),
        }
        try:
            # `messages.create` has no temperature, which older models take, and it refuses a
            # high token limit without streaming.
            body = self._client.post("/v1/messages", cast_to=bytes, body=request)
        except anthropic.APIStatusError as error:
            raise Rejection.of(error.response) from None
        except anthropic.APIConnectionError as error:
            raise connection_fault(error, self.endpoint) from None
        message = self._decode(body, _Message)
        text = "".join(block.text for block in message.content if block.type == "text")
        return Answer([Draft(text, message.stop_reason)], _usage(message.usage), message.model)


def _usage(usage: _Usage | None) -> Usage | None:
    if usage is None:
        return None
    cached = usage.cache_read_input_tokens or 0
    input_tokens = usage.input_tokens + cached + (usage.cache_creation_input_tokens or 0)
    return Usage(input_tokens, usage.output_tokens, cached)
