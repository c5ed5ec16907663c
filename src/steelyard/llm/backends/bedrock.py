"""Amazon Bedrock's Converse API."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import boto3
import msgspec
from botocore import UNSIGNED, exceptions
from botocore.config import Config
from botocore.parsers import ResponseParserError
from msgspec import Struct

from steelyard.core.errors import InputError
from steelyard.llm.backends.anthropic import DATELESS_SNAPSHOTS
from steelyard.llm.backends.hosted import (
    MOST_CONNECTIONS,
    Answer,
    Draft,
    HostedBackend,
    renamed,
    variable,
)
from steelyard.llm.backends.negotiation import Settings
from steelyard.llm.backends.rejections import Rejection, connection_fault
from steelyard.llm.faults import ModelError
from steelyard.llm.messages import Finish, Prompt, Usage
from steelyard.llm.model import Model

_TOKEN_VARIABLE = "AWS_BEARER_TOKEN_BEDROCK"
_DEFAULT_REGION = "us-east-1"
_NAMES = {"max_tokens": "maxTokens", "top_p": "topP", "stop": "stopSequences"}


class _Block(Struct):
    text: str = ""


class _Message(Struct):
    content: list[_Block]


class _Output(Struct):
    message: _Message


class _Usage(Struct, rename="camel"):
    input_tokens: int
    output_tokens: int
    cache_read_input_tokens: int = 0
    cache_write_input_tokens: int = 0


class _Conversed(Struct, rename="camel"):
    output: _Output | None = None
    stop_reason: str | None = None
    usage: _Usage | None = None


class BedrockBackend(HostedBackend):
    key_variables = (
        _TOKEN_VARIABLE,
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",
    )
    snapshots = rf".+-v?\d+:\d+|.+\.{DATELESS_SNAPSHOTS}(-v1)?"
    finishes: ClassVar[Mapping[str, Finish]] = {
        "end_turn": "stop",
        "stop_sequence": "stop",
        "max_tokens": "length",
        "model_context_window_exceeded": "length",
        "guardrail_intervened": "refused",
        "content_filtered": "refused",
        "refusal": "refused",
    }

    def __init__(self, model: Model) -> None:
        self._found_keys: list[str] = []
        try:
            self._session = boto3.Session(region_name=variable("AWS_REGION") or None)
            self._region = self._session.region_name or _DEFAULT_REGION
            # Only boto3 knows all the places that an endpoint may be set in. A client that does
            # not sign looks for no credentials.
            url = model.base_url or self._connect(signature_version=UNSIGNED).meta.endpoint_url
        except (exceptions.BotoCoreError, ValueError) as error:
            raise InputError(f"The AWS settings cannot be used ({error}): correct them.") from None
        super().__init__(model, url, f"https://bedrock-runtime.{self._region}.amazonaws.com")
        self._url = self.endpoint
        if self._region not in self._url:
            self.endpoint = f"{self._url}#{self._region}"

    def secrets(self) -> Sequence[str]:
        return list(dict.fromkeys([*super().secrets(), *self._found_keys]))

    def start(self) -> None:
        try:
            if variable(_TOKEN_VARIABLE):
                self._key()
                signing = {"signature_version": "bearer"}
            else:
                self._find_credentials()
                signing = {"signature_version": "v4"}
            self._client = self._connect(
                self._url,
                # None lets boto3 use the authorities of AWS_CA_BUNDLE.
                verify=None if self.model.verify_certificate else False,
                connect_timeout=self._connect_timeout_s,
                read_timeout=self.model.timeout_s,
                retries={"mode": "standard", "total_max_attempts": 1},
                max_pool_connections=MOST_CONNECTIONS,
                tcp_keepalive=True,
                **signing,
            )
        except (exceptions.BotoCoreError, exceptions.ClientError) as error:
            raise ModelError(
                f"There are no usable AWS credentials ({error}): set AWS_ACCESS_KEY_ID and "
                f"AWS_SECRET_ACCESS_KEY, or {_TOKEN_VARIABLE}, or AWS_PROFILE."
            ) from None

    def _connect(self, url: str | None = None, verify: bool | None = None, **options: Any) -> Any:
        # The mode "auto" would ask the instance metadata service.
        config = Config(defaults_mode="legacy", **options)
        return self._session.client(
            "bedrock-runtime", self._region, endpoint_url=url, verify=verify, config=config
        )

    def _find_credentials(self) -> None:
        credentials = self._session.get_credentials()
        if credentials is None:
            raise exceptions.NoCredentialsError
        found = credentials.get_frozen_credentials()
        self._found_keys = list(filter(None, (found.access_key, found.secret_key, found.token)))

    def _key_name(self) -> str:
        if variable(_TOKEN_VARIABLE):
            return _TOKEN_VARIABLE
        return "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"

    def _ask(self, prompt: Prompt, settings: Settings) -> Answer:
        try:
            response = self._client.converse(
                modelId=self.model.name,
                messages=[{"role": "user", "content": [{"text": prompt.text}]}],
                inferenceConfig=renamed(settings, _NAMES),
                **({"system": [{"text": prompt.system}]} if prompt.system else {}),
            )
            conversed = msgspec.convert(response, _Conversed)
        except exceptions.ClientError as error:
            http = error.response["ResponseMetadata"]
            raise Rejection(
                http["HTTPStatusCode"], error.response.get("Error"), http["HTTPHeaders"]
            ) from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
            raise connection_fault(error, self.endpoint) from None
        except exceptions.BotoCoreError as error:
            raise ModelError(f"boto3 cannot send the request ({error}): correct that.") from None
        except (ResponseParserError, ValueError, TypeError, AttributeError) as error:
            # boto3's parser takes the shape of a reply on trust.
            raise self._malformed(error) from None
        if conversed.output is None:
            return Answer([], None)
        text = "".join(block.text for block in conversed.output.message.content)
        return Answer([Draft(text, conversed.stop_reason)], _usage(conversed.usage))


def _usage(usage: _Usage | None) -> Usage | None:
    if usage is None:
        return None
    cached = usage.cache_read_input_tokens
    input_tokens = usage.input_tokens + cached + usage.cache_write_input_tokens
    return Usage(input_tokens, usage.output_tokens, cached)
