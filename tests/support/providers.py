"""A loopback server that speaks the protocols of the hosted providers, told apart by path.

with Provider(lambda seen: Reply(text=seen.prompt.upper(), delay_s=0.2)) as provider:
    provider.queue(Reply(status=429, headers={"Retry-After": "1"}), Reply(drop=True))
    model = Model(name="m", backend="openai", base_url=provider.url_for("openai"))
"""

import json
import socket
import sys
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote


@dataclass(frozen=True, kw_only=True)
class Reply:
    text: str = "ok"
    """Of every choice that was asked for."""
    texts: Sequence[str] | None = None
    """One for each choice, however many were asked for."""
    finish: str | None = "stop"
    """stop, length or refused. Anything else is sent as it is."""
    thinking: str = ""
    usage: tuple[int, int] | None = (10, 5)
    """Input tokens, and output tokens of each choice."""
    served_by: str | None = None
    """The model's name in the answer, if it is not the one that was asked for."""
    status: int = 200
    message: str = "Something went wrong."
    """Of the error, if the status is not 200."""
    code: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    delay_s: float = 0.0
    drop: bool = False
    """Close the connection without an answer."""
    body: Any = None
    """Bytes or JSON, to send in place of what the protocol says."""


@dataclass(frozen=True, kw_only=True)
class Seen:
    """A request, in the same words for every provider. A setting that was not sent is None."""

    protocol: str
    path: str
    model: str
    prompt: str
    system: str
    chat: bool
    n: int
    temperature: float | None
    top_p: float | None
    max_tokens: int | None
    stop: list[str] | None
    auth: str
    body: dict


class Provider:
    """Queued replies go first. After them, `script` decides, in many threads at once."""

    def __init__(self, script: Callable[[Seen], Reply] = lambda seen: Reply(), *, tls=None):
        self.script = script
        self.requests: list[Seen] = []
        self.peak_in_flight = 0
        self.digests = {"m:latest": "a" * 64}
        """The models that Ollama has pulled."""
        self._in_flight = 0
        self._queue = deque()
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._server = _Server(self, tls)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_address[1]}"

    def url_for(self, backend: str) -> str:
        return f"{self.url}/v1" if backend == "openai" else self.url

    def queue(self, *replies: Reply) -> None:
        self._queue.extend(replies)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _reply_to(self, seen: Seen) -> Reply:
        with self._lock:
            self.requests.append(seen)
            self._in_flight += 1
            self.peak_in_flight = max(self.peak_in_flight, self._in_flight)
            queued = self._queue.popleft() if self._queue else None
        try:
            reply = queued or self.script(seen)
            self._closing.wait(reply.delay_s)
            return reply
        finally:
            with self._lock:
                self._in_flight -= 1


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, provider, tls):
        self.provider = provider
        self.connections = set()
        super().__init__(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        # HTTPServer's own way to bind looks up the host's name.
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()
        self.server_activate()
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def process_request(self, request, client_address):
        self.connections.add(request)
        super().process_request(request, client_address)

    def server_close(self):
        super().server_close()
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # A client that left is no fault.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def log_message(self, *_):
        pass

    def do_GET(self):
        if self.path != "/api/tags":
            return self._send(404, {"detail": "Not Found"})
        digests = self.server.provider.digests
        models = [{"name": name, "model": name, "digest": digests[name]} for name in digests]
        return self._send(200, {"models": models})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        protocol = _protocol_of(self.path)
        if protocol is None:
            return self._send(404, {"detail": "Not Found"})
        keys = (self.headers[name] for name in ("x-api-key", "x-goog-api-key", "Authorization"))
        seen = _read(protocol, unquote(self.path), body, next(filter(None, keys), ""))
        reply = self.server.provider._reply_to(seen)
        seen = replace(seen, model=reply.served_by or seen.model)
        if reply.drop:
            self.close_connection = True
            return None
        if reply.body is not None:
            answer = reply.body
        elif reply.status != 200:
            answer = _error(protocol, reply)
        else:
            texts = [reply.text] * seen.n if reply.texts is None else reply.texts
            finish = _FINISHES[protocol].get(reply.finish, reply.finish)
            answer = _WRITERS[protocol](seen, reply, texts, finish)
        return self._send(reply.status, answer, reply.headers)

    def _send(self, status, answer, headers=None):
        is_raw = isinstance(answer, bytes)
        data = answer if is_raw else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if is_raw else "application/json")
        self.send_header("Content-Length", str(len(data)))
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)


def _protocol_of(path):
    if path.endswith(":generateContent"):
        return "google"
    if path.endswith("/converse"):
        return "bedrock"
    return {
        "/v1/chat/completions": "openai",
        "/v1/completions": "openai",
        "/v1/messages": "anthropic",
        "/api/chat": "ollama",
        "/api/generate": "ollama",
    }.get(path)


def _text_of(content):
    if isinstance(content, dict):
        return _text_of(content.get("parts") or content.get("content") or content.get("text"))
    return "".join(map(_text_of, content)) if isinstance(content, list) else content or ""


def _first(fields, *names):
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def _read(protocol, path, body, auth):
    settings = _first(body, "generationConfig", "inferenceConfig", "options") or body
    turns = _first(body, "messages", "contents") or []
    system = [turn for turn in turns if turn["role"] == "system"]
    limits = "max_tokens", "max_completion_tokens", "maxOutputTokens", "maxTokens", "num_predict"
    return Seen(
        protocol=protocol,
        path=path,
        model=body.get("model") or path.removesuffix("/converse").split("/")[-1].rsplit(":g")[0],
        prompt=_text_of([turn for turn in turns if turn["role"] == "user"] or body.get("prompt")),
        system=_text_of(system or _first(body, "system", "systemInstruction")),
        chat=bool(turns),
        n=_first(settings, "n", "candidateCount") or 1,
        temperature=settings.get("temperature"),
        top_p=_first(settings, "top_p", "topP"),
        max_tokens=_first(settings, *limits),
        stop=_first(settings, "stop", "stop_sequences", "stopSequences"),
        auth=auth,
        body=body,
    )


def _error(protocol, reply):
    message, code = reply.message, reply.code
    return {
        "openai": {"error": {"message": message, "type": code, "param": None, "code": code}},
        "anthropic": {"type": "error", "error": {"type": code or "api_error", "message": message}},
        "google": {"error": {"code": reply.status, "message": message, "status": code}},
        "bedrock": {"message": message},
        "ollama": {"error": message},
    }[protocol]


def _counts(reply, texts, input_name, output_name):
    if reply.usage is None:
        return None
    return {input_name: reply.usage[0], output_name: reply.usage[1] * len(texts)}


def _openai(seen, reply, texts, finish):
    def said(text):
        message = {"role": "assistant", "content": text, "reasoning_content": reply.thinking}
        return {"message": message} if seen.chat else {"text": text}

    return {
        "id": "completion-1",
        "object": "chat.completion" if seen.chat else "text_completion",
        "created": 1,
        "model": seen.model,
        "choices": [
            {"index": index, "finish_reason": finish, **said(text)}
            for index, text in enumerate(texts)
        ],
        "usage": _counts(reply, texts, "prompt_tokens", "completion_tokens"),
    }


def _anthropic(seen, reply, texts, finish):
    thought = {"type": "thinking", "thinking": reply.thinking, "signature": "s"}
    blocks = [{"type": "text", "text": text} for text in texts[:1] if text]
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": seen.model,
        "content": [thought, *blocks] if reply.thinking else blocks,
        "stop_reason": finish if texts else None,
        "usage": _counts(reply, texts, "input_tokens", "output_tokens"),
    }


def _google(seen, reply, texts, finish):
    thoughts = [{"text": reply.thinking, "thought": True}] if reply.thinking else []
    return {
        "candidates": [
            {
                "index": index,
                "content": {"role": "model", "parts": [*thoughts, {"text": text}]},
                "finishReason": finish,
            }
            for index, text in enumerate(texts)
        ],
        "usageMetadata": _counts(reply, texts, "promptTokenCount", "candidatesTokenCount"),
        "modelVersion": seen.model,
    }


def _bedrock(seen, reply, texts, finish):
    thought = {"reasoningContent": {"reasoningText": {"text": reply.thinking}}}
    blocks = [{"text": text} for text in texts[:1] if text]
    content = [thought, *blocks] if reply.thinking else blocks
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": finish if texts else None,
        "usage": _counts(reply, texts, "inputTokens", "outputTokens"),
        "metrics": {"latencyMs": 1},
    }


def _ollama(seen, reply, texts, finish):
    text = texts[0] if texts else ""
    message = {"role": "assistant", "content": text, "thinking": reply.thinking}
    return {
        "model": seen.model,
        **({"message": message} if seen.chat else {"response": text}),
        "done": bool(texts and finish),
        "done_reason": finish if texts else None,
        **(_counts(reply, texts, "prompt_eval_count", "eval_count") or {}),
    }


_WRITERS = {
    "openai": _openai,
    "anthropic": _anthropic,
    "google": _google,
    "bedrock": _bedrock,
    "ollama": _ollama,
}
_FINISHES = {
    "openai": {"refused": "content_filter"},
    "anthropic": {"stop": "end_turn", "length": "max_tokens", "refused": "refusal"},
    "google": {"stop": "STOP", "length": "MAX_TOKENS", "refused": "SAFETY"},
    "bedrock": {"stop": "end_turn", "length": "max_tokens", "refused": "content_filtered"},
    "ollama": {},
}
