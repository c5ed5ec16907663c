"""What the backends that talk to a server share."""

import json
import os
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple, TypeVar
from urllib.parse import urlsplit

import msgspec

from steelyard.core.errors import InputError
from steelyard.llm.backends.negotiation import Negotiation, Settings
from steelyard.llm.backends.rejections import Rejection, raise_if_error
from steelyard.llm.faults import Adjusted, ModelError, Setback
from steelyard.llm.messages import Choice, Finish, Prompt, Request, Response, Usage
from steelyard.llm.model import Abilities, Backend, Model

MOST_CONNECTIONS = 256
_LONGEST_CONNECT_S = 20.0

Shape = TypeVar("Shape")


class Draft(NamedTuple):
    """A choice as the provider gave it, finished or not."""

    text: str
    ending: str | None


class Answer(NamedTuple):
    drafts: Sequence[Draft]
    usage: Usage | None
    served_by: str | None = None


class HostedBackend(Backend):
    """A subclass imports its library in `start`, so an estimate or a cached run is spared that."""

    key_variables: ClassVar[tuple[str, ...]]
    """The first that is set holds the key."""
    finishes: ClassVar[Mapping[str, Finish]]
    """The provider's endings. A choice with any other was not finished."""
    snapshots: ClassVar[str | None] = None
    """A pattern for the names that the maker promises never to give to another model."""
    able: ClassVar[Abilities] = Abilities()
    most_stops: ClassVar[int] = 4

    def __init__(self, model: Model, url: str, makers_url: str | None) -> None:
        super().__init__(model)
        self.endpoint = checked_url(url)
        self._at_maker = self.endpoint == makers_url
        # Loading certificates takes time, and without TLS or redirects none is ever checked.
        self._verifies = model.verify_certificate and self.endpoint.startswith("https:")
        self._connect_timeout_s = min(model.timeout_s, _LONGEST_CONNECT_S)
        self._negotiation = Negotiation(self.able.choices, self.most_stops)

    def abilities(self) -> Abilities:
        return msgspec.structs.replace(self.able, choices=self._negotiation.most_choices)

    def content(self) -> str | None:
        is_snapshot = self.snapshots and re.fullmatch(self.snapshots, self.model.name)
        return self.model.name if self._at_maker and is_snapshot else None

    def secrets(self) -> Sequence[str]:
        return [key for name in self.key_variables if (key := variable(name))]

    def complete(self, requests: Sequence[Request]) -> list[Response]:
        return [self._complete(request) for request in requests]

    @abstractmethod
    def _ask(self, prompt: Prompt, settings: Settings) -> Answer:
        """Send one request. An error that the server answered with is raised as a `Rejection`."""

    def _limit_names(self, prompt: Prompt) -> tuple[str, ...]:
        return ("max_tokens",)

    def _key_name(self) -> str:
        return next(filter(variable, self.key_variables), self.key_variables[0])

    def _key(self) -> str:
        """A server of the user's own may need no key, though the libraries insist on one."""
        name = self._key_name()
        key = variable(name)
        if not key and self._at_maker:
            raise ModelError(f"There is no key for {self.endpoint}: set {name}.")
        if not (key.isascii() and key.isprintable()):
            raise ModelError(f"{name} holds characters that no key has: set it again.")
        return key or "none"

    def _fault(self, rejection: Rejection) -> ModelError | Setback:
        return rejection.fault(self.endpoint, self._key_name())

    def _decode(self, body: bytes, shape: type[Shape]) -> Shape:
        if b'"error"' in body:
            raise_if_error(body)
        try:
            # A token limit can split a character, which msgspec's own parser would refuse.
            return msgspec.convert(json.loads(body.decode(errors="replace")), shape)
        except (ValueError, RecursionError) as error:
            raise self._malformed(error) from None

    def _malformed(self, error: Exception) -> Setback:
        detail = str(error).partition("\n")[0]
        return Setback(f"{self.endpoint} sent a malformed reply ({detail})", maybe_billed=True)

    def _complete(self, request: Request) -> Response:
        if not (request.prompt.chat or self.able.continues):
            raise ModelError(f"The {self.model.backend} backend only chats: use a chat prompt.")
        limit_names = self._limit_names(request.prompt)
        settings = self._negotiation.settings(request, limit_names)
        sent = {name: settings[name] for name in ("temperature", "top_p") if name in settings}
        sent["max_tokens"] = request.sampling.max_tokens
        asked = settings.get("n", 1)
        try:
            drafts, usage, served_by = self._ask(request.prompt, settings)
        except Rejection as rejection:
            if finish := rejection.finish():
                return Response(choices=[Choice("", finish)], usage=None, sent=sent)
            if name := self._negotiation.give_way(rejection, settings, limit_names):
                raise Adjusted(f"{self.model.name} rejects {name}: {rejection}") from None
            raise self._fault(rejection) from None
        choices = [
            Choice(text, self.finishes[ending])
            for text, ending in drafts
            if ending is not None and ending in self.finishes
        ]
        if not choices:
            what = f"an unfinished reply (ending: {drafts[0].ending})" if drafts else "no reply"
            raise Setback(f"{self.endpoint} sent {what}", maybe_billed=True)
        return Response(choices=choices[:asked], usage=usage, sent=sent, served_by=served_by or "")


def variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def checked_url(url: str) -> str:
    """One spelling for one address, since it is stored and is part of the key of cached replies."""
    if re.search("[@?#]", url):
        # It is not repeated, as it may hold a key.
        raise InputError(
            "The base URL has a user name, query or fragment: remove that, and put any key in the "
            "provider's environment variable."
        )
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna").decode()
        if parts.scheme not in ("http", "https") or not re.fullmatch(r"[\w.:%-]+", host):
            raise ValueError
        if parts.port == 0 or " " in url or not url.isprintable():
            raise ValueError
    except ValueError:
        raise InputError(
            f"The base URL {url!r} is malformed: give one like http://localhost:8000/v1."
        ) from None
    address = parts.netloc.lower().removesuffix(":443" if parts.scheme == "https" else ":80")
    return f"{parts.scheme}://{address}{parts.path.rstrip('/')}"


def chat_messages(prompt: Prompt) -> list[dict[str, str]]:
    system = [{"role": "system", "content": prompt.system}] if prompt.system else []
    return [*system, {"role": "user", "content": prompt.text}]


def renamed(settings: Settings, names: Mapping[str, str]) -> Settings:
    return {names.get(name, name): value for name, value in settings.items()}
