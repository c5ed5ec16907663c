"""Google's Gemini Developer API."""

from collections.abc import Mapping
from typing import ClassVar

from msgspec import Struct, field

from steelyard.llm.backends.hosted import (
    MOST_CONNECTIONS,
    Answer,
    Draft,
    HostedBackend,
    renamed,
    variable,
)
from steelyard.llm.backends.negotiation import Settings
from steelyard.llm.backends.rejections import connection_fault, raise_unless_success
from steelyard.llm.faults import ModelError
from steelyard.llm.messages import Finish, Prompt, Usage
from steelyard.llm.model import Abilities, Model

MAKERS_URL = "https://generativelanguage.googleapis.com"
_NAMES = {"max_tokens": "max_output_tokens", "n": "candidate_count", "stop": "stop_sequences"}
_BLOCKS = "SAFETY RECITATION LANGUAGE BLOCKLIST PROHIBITED_CONTENT SPII ESCALATION MODEL_ARMOR"


class _Part(Struct):
    text: str = ""
    thought: bool = False


class _Content(Struct):
    parts: list[_Part] = []


class _Candidate(Struct, rename="camel"):
    content: _Content = field(default_factory=_Content)
    finish_reason: str | None = None


class _Feedback(Struct, rename="camel"):
    block_reason: str | None = None


class _Usage(Struct, rename="camel"):
    prompt_token_count: int = 0
    cached_content_token_count: int = 0
    candidates_token_count: int = 0
    thoughts_token_count: int = 0


class _Generated(Struct, rename="camel"):
    candidates: list[_Candidate] = []
    prompt_feedback: _Feedback | None = None
    usage_metadata: _Usage | None = None
    model_version: str | None = None


class GoogleBackend(HostedBackend):
    key_variables = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
    snapshots = r".+-\d{3}"  # A preview can be swapped for another, even one with a date.
    able = Abilities(choices=8)
    most_stops = 5
    finishes: ClassVar[Mapping[str, Finish]] = {
        "STOP": "stop",
        "MAX_TOKENS": "length",
        "CONTINUATION": "length",
        **dict.fromkeys(_BLOCKS.split(), "refused"),
    }

    def __init__(self, model: Model) -> None:
        url = model.base_url or variable("GOOGLE_GEMINI_BASE_URL") or MAKERS_URL
        super().__init__(model, url, MAKERS_URL)

    def start(self) -> None:
        key = self._key()
        import httpx2
        from google import genai

        connections = httpx2.Client(
            verify=self._verifies,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=MOST_CONNECTIONS),
            event_hooks={"response": [raise_unless_success]},
        )
        self._client = genai.Client(
            vertexai=False,  # Or the environment could send requests somewhere else.
            api_key=key,
            http_options=genai.types.HttpOptions(
                base_url=self.endpoint,
                timeout=max(1, round(self.model.timeout_s * 1000)),
                retry_options=genai.types.HttpRetryOptions(attempts=1),
                httpx_client=connections,
            ),
        )

    def _ask(self, prompt: Prompt, settings: Settings) -> Answer:
        import httpx2
        from google.genai import types

        config = types.GenerateContentConfig(
            system_instruction=prompt.system or None,
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
            # It would send, and pay for, further requests that no budget has allowed.
            automatic_continuation=False,
            should_return_http_response=True,
            **renamed(settings, _NAMES),
        )
        try:
            response = self._client.models.generate_content(
                model=self.model.name, contents=prompt.text, config=config
            ).sdk_http_response
        except httpx2.RequestError as error:
            raise connection_fault(error, self.endpoint) from None
        except ValueError as error:
            raise ModelError(
                f"google-genai refuses the request ({error}): check --model."
            ) from None
        generated = self._decode(((response and response.body) or "").encode(), _Generated)
        if generated.prompt_feedback and generated.prompt_feedback.block_reason:
            drafts = [Draft("", "SAFETY")] * settings.get("n", 1)
        else:
            drafts = [_draft(candidate) for candidate in generated.candidates]
        if any(draft.ending == "PUP_LIMITED_DISABLED" for draft in drafts):
            raise ModelError(f"Google has limited the account of {self._key_name()}: use another.")
        return Answer(drafts, _usage(generated.usage_metadata), generated.model_version)


def _draft(candidate: _Candidate) -> Draft:
    text = "".join(part.text for part in candidate.content.parts if not part.thought)
    return Draft(text, candidate.finish_reason)


def _usage(usage: _Usage | None) -> Usage | None:
    if usage is None or not usage.prompt_token_count:
        return None
    output_tokens = usage.candidates_token_count + usage.thoughts_token_count
    return Usage(usage.prompt_token_count, output_tokens, usage.cached_content_token_count)
