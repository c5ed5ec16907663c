"""Every hosted backend, with its maker's real library, against a server on loopback."""

import os
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from email.utils import formatdate

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support.providers import Provider, Reply

from steelyard.core.errors import InputError
from steelyard.llm.backends import open_backend
from steelyard.llm.faults import Adjusted, ModelError, Setback
from steelyard.llm.messages import Choice, Prompt, Request, Sampling, Usage
from steelyard.llm.model import Loading, Model

KEY = "dummy-key-123"
KEY_VARIABLES = {
    "openai": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "google": "GOOGLE_API_KEY",
    "bedrock": "AWS_ACCESS_KEY_ID",
    "ollama": "OLLAMA_API_KEY",
}
URL_VARIABLES = {
    "openai": "OPENAI_BASE_URL",
    "anthropic": "ANTHROPIC_BASE_URL",
    "google": "GOOGLE_GEMINI_BASE_URL",
    "bedrock": "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
    "ollama": "OLLAMA_HOST",
}
MAKERS = ("openai", "anthropic", "google", "bedrock")


def only(*names):
    return pytest.mark.parametrize("name", names)


every = only(*KEY_VARIABLES)


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    for variable in list(os.environ):
        if variable.startswith(("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "AWS_", "OLLAMA_")):
            monkeypatch.delenv(variable)
    for variable in KEY_VARIABLES.values():
        monkeypatch.setenv(variable, KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy-secret")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for variable in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(variable, str(tmp_path / "absent"))


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def backend(name, provider):
    return started(name, provider.url_for(name))


@pytest.fixture
def closed_url():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(scope="module")
def self_signed(tmp_path_factory):
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "127.0.0.1")])
    now, day = datetime.now(UTC), timedelta(days=1)
    certificate = x509.CertificateBuilder(
        subject, subject, key.public_key(), 1, now - day, now + day
    ).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    path = tmp_path_factory.mktemp("tls") / "server.pem"
    path.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        + certificate.public_bytes(pem)
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context


def made(name, url=None, model="m", **options):
    return open_backend(Model(name=model, backend=name, base_url=url, **options))


def started(name, url, **options):
    backend = made(name, url, **options)
    backend.start()
    return backend


def ask(backend, choices=1, temperature=0.5, **prompt):
    sampling = Sampling(temperature=temperature, top_p=0.75, max_tokens=99)
    [response] = backend.complete([Request(Prompt(text="hi", **prompt), sampling, choices)])
    return response


def ask_until_accepted(backend, **request):
    for _ in range(10):
        try:
            return ask(backend, **request)
        except Adjusted:
            continue
    pytest.fail("The backend adjusts for ever.")


def setback(backend):
    with pytest.raises(Setback) as raised:
        ask(backend)
    return raised.value


def rejecting(is_rejected, message, status=400):
    return lambda seen: Reply(status=status, message=message) if is_rejected(seen) else Reply()


def completion(*choices, **fields):
    return Reply(body={"choices": list(choices), **fields})


def said(finish="stop", **message):
    return {"message": message, "finish_reason": finish}


@every
def test_a_request_arrives_whole_and_its_reply_comes_back_without_thoughts(backend, provider):
    provider.queue(Reply(text="  é = 1\n", thinking="hmm", usage=(12, 34)))
    response = ask(backend, system="Be brief.", stop=("\ndef ",))
    assert response.choices == [Choice("  é = 1\n", "stop")]
    assert response.usage == Usage(12, 34)
    assert response.sent == {"temperature": 0.5, "top_p": 0.75, "max_tokens": 99}
    [seen] = provider.requests
    assert (seen.model, seen.prompt, seen.system, seen.stop) == ("m", "hi", "Be brief.", ["\ndef "])
    assert (seen.temperature, seen.top_p, seen.max_tokens) == (0.5, 0.75, 99)
    assert KEY in seen.auth
    assert KEY in backend.secrets()


@every
def test_greedy_sends_a_temperature_of_zero_and_no_top_p(backend, provider):
    assert ask(backend, temperature=0).sent == {"temperature": 0, "max_tokens": 99}
    assert (provider.requests[0].temperature, provider.requests[0].top_p) == (0, None)


@every
def test_a_bad_key_names_its_variable(name, backend, provider):
    for status in (401, 403):
        provider.queue(Reply(status=status, message="Bad key"))
        with pytest.raises(ModelError, match=f"Bad key.*{KEY_VARIABLES[name]}"):
            ask(backend)


@every
def test_a_rate_limit_says_how_long_to_wait(backend, provider):
    for headers, wait_s in [
        ({"Retry-After": "7"}, 7),
        ({"Retry-After": "2", "retry-after-ms": "1500"}, 1.5),
        ({"Retry-After": formatdate(time.time() + 300, usegmt=True)}, pytest.approx(300, abs=20)),
        ({"Retry-After": formatdate(0, usegmt=True)}, 0),
        ({"Retry-After": "inf"}, None),
        ({}, None),
    ]:
        provider.queue(Reply(status=429, headers=headers))
        fault = setback(backend)
        assert (fault.retry_after_s, fault.overloaded, fault.maybe_billed) == (wait_s, True, False)
    assert len(provider.requests) == 6


@every
def test_an_outage_is_a_setback_that_the_library_does_not_retry(backend, provider):
    provider.queue(Reply(status=500), Reply(status=502, body=b"<p>Gateway</p>"), Reply(drop=True))
    assert "500" in str(setback(backend))
    assert "502" in str(setback(backend))
    assert setback(backend).maybe_billed
    assert len(provider.requests) == 3
    assert ask(backend).choices == [Choice("ok")]


@every
def test_a_timeout_may_have_been_billed(name, provider):
    provider.queue(Reply(delay_s=30))
    fault = setback(started(name, provider.url_for(name), timeout_s=0.1))
    assert (fault.overloaded, fault.maybe_billed) == (True, True)


@every
def test_a_refused_connection_costs_nothing(name, closed_url):
    fault = setback(started(name, closed_url))
    assert "cannot connect" in str(fault)
    assert not fault.maybe_billed


@every
def test_empty_and_cut_off_replies_are_replies(backend, provider):
    provider.queue(Reply(text=""), Reply(text="de", finish="length"))
    provider.queue(Reply(text="", thinking="hmm", finish="length"))
    choices = [ask(backend).choices for _ in range(3)]
    assert choices == [[Choice("")], [Choice("de", "length")], [Choice("", "length")]]


@only(*MAKERS)
def test_a_refusal_is_marked(backend, provider):
    provider.queue(Reply(text="", finish="refused"))
    assert ask(backend).choices == [Choice("", "refused")]


@every
def test_what_was_not_finished_is_never_text(backend, provider):
    bodies = [b"<html>Log in</html>", b"", b'{"choices": [', b"\xff", {}, [], [1], "text"]
    bodies += [{"error": {"message": "upstream failed"}}, {"error": "upstream failed"}]
    replies = [Reply(finish="error"), Reply(finish=None), Reply(texts=[])]
    for reply in [*replies, *(Reply(body=body) for body in bodies)]:
        provider.queue(reply)
        assert setback(backend).maybe_billed, reply


@every
def test_too_few_choices_are_not_padded_and_unknown_usage_is_not_zero(backend, provider):
    provider.queue(Reply(texts=["a"], usage=None))
    response = ask(backend, choices=3)
    assert (response.choices, response.usage) == ([Choice("a")], None)
    assert provider.requests[0].n == min(3, backend.abilities().choices)


@every
def test_requests_that_meet_one_rejection_at_once_all_go_on(backend, provider):
    together = threading.Barrier(32, timeout=20)

    def script(seen):
        if seen.temperature is None:
            return Reply()
        together.wait()
        return Reply(status=400, message="`temperature` is deprecated for this model.")

    provider.script = script
    with ThreadPoolExecutor(32) as pool:
        responses = list(pool.map(lambda _: ask_until_accepted(backend), range(32)))
    assert [response.sent for response in responses] == [{"top_p": 0.75, "max_tokens": 99}] * 32
    assert len(provider.requests) == 64


@every
def test_256_requests_can_be_in_flight(backend, provider):
    together = threading.Barrier(256, timeout=30)
    provider.script = lambda seen: Reply(text=str(together.wait()))
    with ThreadPoolExecutor(256) as pool:
        texts = set(pool.map(lambda _: ask(backend).choices[0].text, range(256)))
    assert len(texts) == provider.peak_in_flight == 256


@every
def test_a_value_out_of_range_is_not_dropped(backend, provider):
    for message in [
        "Invalid 'temperature': decimal above maximum value. Expected a value <= 2, but got 3.",
        "temperature: range: 0..1",
        "Unsupported value: temperature must be between 0 and 1",
        "max_tokens is too large: 99. This model supports at most 64 completion tokens.",
    ]:
        provider.queue(Reply(status=400, message=message))
        with pytest.raises(ModelError, match=message[:18]):
            ask(backend)
    assert ask(backend).sent == {"temperature": 0.5, "top_p": 0.75, "max_tokens": 99}


@every
def test_a_certificate_is_verified_unless_the_user_says_not(name, self_signed, recwarn):
    with Provider(tls=self_signed) as provider:
        url = provider.url_for(name)
        with pytest.raises(ModelError, match="--no-verify-certificate"):
            ask(started(name, url))
        assert not provider.requests
        assert ask(started(name, url, verify_certificate=False)).choices == [Choice("ok")]


@every
def test_a_redirect_is_not_followed(backend, provider):
    provider.queue(Reply(status=307, headers={"Location": f"{provider.url}/elsewhere"}))
    with pytest.raises(ModelError, match=r"redirects to .*/elsewhere"):
        ask(backend)


@every
def test_the_endpoint_is_where_the_environment_sends_requests(name, provider, monkeypatch):
    monkeypatch.setenv(URL_VARIABLES[name], provider.url_for(name) + "/")
    backend = made(name)
    assert backend.endpoint.partition("#")[0] == provider.url_for(name)
    assert backend.content() == ("a" * 64 if name == "ollama" else None)
    backend.start()
    assert ask(backend).choices == [Choice("ok")]


@every
def test_a_malformed_base_url_is_refused_without_showing_a_password(name):
    for url in ["http://", "ftp://h", "http://h:port", "a b", "http://[::1", "http://u:hunter2@h"]:
        with pytest.raises(InputError) as raised:
            made(name, url)
        assert "hunter2" not in str(raised.value)


SNAPSHOTS_AND_ALIASES = {
    "openai": (
        "gpt-4o-2024-08-06 gpt-4-0613 ft:gpt-4o-mini-2024-07-18:org::a1",
        "gpt-4o gpt-4.1 o3 chatgpt-4o-latest gpt-4-32k",
    ),
    "anthropic": (
        "claude-sonnet-4-5-20250929 claude-sonnet-4-6 claude-opus-5",
        "claude-sonnet-4-5 claude-opus-4-0 claude-3-5-haiku-latest",
    ),
    "google": (
        "gemini-2.0-flash-001 models/gemini-1.5-pro-002",
        "gemini-2.0-flash gemini-flash-latest gemini-2.5-pro-preview-03-25",
    ),
    "bedrock": (
        "us.amazon.nova-pro-v1:0 anthropic.claude-sonnet-4-6",
        "arn:aws:bedrock:us-east-1:1:default-prompt-router/anthropic.claude:1",
    ),
}


@only(*SNAPSHOTS_AND_ALIASES)
def test_only_a_snapshots_name_pins_a_model_and_only_at_its_maker(name, provider):
    snapshots, aliases = map(str.split, SNAPSHOTS_AND_ALIASES[name])
    assert [made(name, model=each).content() for each in snapshots] == snapshots
    assert [each for each in aliases if made(name, model=each).content()] == []
    assert made(name, provider.url_for(name), snapshots[0]).content() is None


@only(*MAKERS)
def test_only_starting_needs_a_key(name, monkeypatch):
    monkeypatch.delenv(KEY_VARIABLES[name])
    backend = made(name)
    with pytest.raises(ModelError, match=KEY_VARIABLES[name]):
        backend.start()


@only("openai", "anthropic", "google", "ollama")
def test_a_server_of_ones_own_needs_no_key(name, provider, monkeypatch):
    monkeypatch.delenv(KEY_VARIABLES[name])
    backend = started(name, provider.url_for(name))
    assert ask(backend).choices == [Choice("ok")]
    assert not backend.secrets()


@only("openai", "ollama")
def test_a_base_model_continues_the_text(name, backend, provider):
    assert backend.abilities().continues
    assert ask(backend, chat=False).choices == [Choice("ok")]
    [seen] = provider.requests
    assert (seen.chat, seen.prompt, seen.body.get("raw", False)) == (False, "hi", name == "ollama")


@only("openai")
def test_a_base_prompt_is_not_scored_through_ollamas_chat_template(backend, provider):
    choices = [{"text": "Sure!", "finish_reason": "stop"}]
    provider.queue(Reply(body={"choices": choices, "system_fingerprint": "fp_ollama"}))
    with pytest.raises(ModelError, match="--backend ollama"):
        ask(backend, chat=False)


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        ("openai", Reply(status=429, code="insufficient_quota")),
        ("openai", Reply(body={"error": {"code": 402, "message": "No credit"}})),
        ("anthropic", Reply(status=400, message="Your credit balance is too low")),
        ("google", Reply(status=429, body={"error": {"details": [{"quotaId": "RequestsPerDay"}]}})),
        ("bedrock", Reply(status=429, message="Too many tokens per day, please wait.")),
    ],
)
def test_a_spent_quota_is_not_waited_for(backend, provider, reply):
    provider.queue(reply)
    with pytest.raises(ModelError, match="quota is spent"):
        ask(backend)


@only("openai")
class TestOpenAI:
    def test_a_reasoning_model_gets_only_what_it_takes(self, backend, provider):
        def script(seen):
            for setting in {"max_tokens", "temperature", "top_p", "stop", "n"} & set(seen.body):
                message = f"Unsupported parameter: '{setting}' is not supported with this model."
                return Reply(status=400, message=message)
            return Reply()

        provider.script = script
        assert ask_until_accepted(backend, choices=8, stop=("x",)).sent == {"max_tokens": 99}
        assert provider.requests[-1].body["max_completion_tokens"] == 99
        assert (len(provider.requests), backend.abilities().choices) == (6, 1)

    def test_a_setting_that_is_only_suggested_is_kept(self, backend, provider):
        message = "temperature is not supported. Use top_p."
        provider.script = rejecting(lambda seen: seen.temperature, message)
        assert ask_until_accepted(backend).sent == {"top_p": 0.75, "max_tokens": 99}

    def test_the_token_limit_is_never_dropped(self, backend, provider):
        message = "max_tokens and max_completion_tokens are not supported"
        provider.script = rejecting(lambda seen: True, message)
        with pytest.raises(ModelError, match=message):
            ask_until_accepted(backend)

    @pytest.mark.parametrize(
        ("status", "message", "most"),
        [
            (400, "Field 'n': Value must be between 1 <= value <= 3, but got 16", 3),
            (400, "n_cmpl cannot be greater than the number of slots, please increase -np", 4),
            (500, "Only one completion choice is allowed", 1),
            (400, "Invalid n value (currently only n = 1 is supported)", 1),
        ],
    )
    def test_choices_fall_to_what_the_server_takes(self, backend, provider, status, message, most):
        provider.script = rejecting(lambda seen: seen.n > most, message, status)
        assert len(ask_until_accepted(backend, choices=16).choices) == most
        assert backend.abilities().choices == most

    def test_at_most_four_stop_strings_are_sent(self, backend, provider):
        ask(backend, stop=tuple("abcdef"))
        assert provider.requests[0].stop == list("abcd")

    def test_every_form_of_choice(self, backend, provider):
        parts = [{"type": "reasoning", "text": "hmm"}, {"type": "text", "text": "a"}, {"text": "b"}]
        provider.queue(
            completion(
                said("length", content=None),
                said(content=parts),
                said(content=None, refusal="No."),
                said("error", content="half"),
                {"finish_reason": "stop"},
            )
        )
        expected = [Choice("", "length"), Choice("ab"), Choice("No.", "refused")]
        assert ask(backend, choices=5).choices == expected

    def test_a_blocked_prompt_is_a_refusal(self, backend, provider):
        provider.queue(Reply(status=400, code="content_filter"))
        assert ask(backend).choices == [Choice("", "refused")]

    def test_llama_cpp_is_believed_about_the_usage_of_one_choice_only(self, backend, provider):
        usage = {"prompt_tokens": 9, "completion_tokens": 2}
        fields = {"usage": usage, "timings": {"predicted_n": 2}}
        provider.queue(*(completion(*[said(content="a")] * n, **fields) for n in (1, 2)))
        assert [ask(backend, choices=n).usage for n in (1, 2)] == [Usage(9, 2), None]

    def test_cached_input_and_reasoning_are_counted(self, backend, provider):
        usage = {"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 31}
        usage["prompt_tokens_details"] = {"cached_tokens": 4}
        provider.queue(completion(said(content="a"), usage=usage))
        assert ask(backend).usage == Usage(9, 22, 4)

    def test_a_base_url_without_v1_is_told_so(self, name, provider):
        with pytest.raises(ModelError, match=f"--base-url {provider.url}/v1"):
            ask(started(name, provider.url))

    def test_a_key_that_no_header_can_hold_is_not_shown(self, name, provider, monkeypatch):
        monkeypatch.setenv("OPENAI_API_KEY", "hunter\n2")
        with pytest.raises(ModelError, match="OPENAI_API_KEY") as raised:
            started(name, provider.url)
        assert "hunter" not in str(raised.value)


@only("anthropic")
class TestAnthropic:
    def test_top_p_gives_way_to_temperature(self, backend, provider):
        message = "`temperature` and `top_p` cannot both be specified for this model."
        provider.script = rejecting(lambda seen: seen.top_p, message)
        assert ask_until_accepted(backend).sent == {"temperature": 0.5, "max_tokens": 99}

    def test_a_long_reply_can_be_asked_for(self, backend, provider):
        backend.complete([Request(Prompt(text="hi"), Sampling(max_tokens=128_000))])
        assert provider.requests[0].max_tokens == 128_000

    def test_cached_input_is_part_of_the_input(self, backend, provider):
        usage = {"input_tokens": 1, "output_tokens": 2, "cache_read_input_tokens": 30}
        provider.queue(Reply(body={"content": [], "stop_reason": "end_turn", "usage": usage}))
        assert ask(backend).usage == Usage(31, 2, 30)

    def test_a_base_prompt_is_not_sent_as_a_chat(self, backend):
        with pytest.raises(ModelError, match="only chats"):
            ask(backend, chat=False)


@only("google")
class TestGoogle:
    def test_retry_info_is_read(self, backend, provider):
        info = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "12.5s"}
        error = {"code": 429, "message": "You exceeded your current quota", "details": [info]}
        provider.queue(Reply(status=429, body={"error": error}))
        assert setback(backend).retry_after_s == 12.5

    def test_a_bad_key_comes_as_400(self, backend, provider):
        provider.queue(Reply(status=400, message="API key not valid. Please pass a valid API key."))
        with pytest.raises(ModelError, match="GOOGLE_API_KEY"):
            ask(backend)

    def test_a_blocked_prompt_is_a_refusal(self, backend, provider):
        provider.queue(Reply(body={"promptFeedback": {"blockReason": "OTHER"}}))
        assert ask(backend, choices=2).choices == [Choice("", "refused")] * 2

    def test_a_limited_account_is_not_a_refusal(self, backend, provider):
        provider.queue(Reply(finish="PUP_LIMITED_DISABLED"))
        with pytest.raises(ModelError, match="limited the account"):
            ask(backend)

    def test_thoughts_are_counted_and_nothing_is_continued_unasked(self, backend, provider):
        candidate = {"finishReason": "CONTINUATION", "continuationToken": "YQ=="}
        usage = {"promptTokenCount": 5, "candidatesTokenCount": 2, "thoughtsTokenCount": 90}
        provider.queue(Reply(body={"candidates": [candidate], "usageMetadata": usage}))
        response = ask(backend)
        assert (response.choices, response.usage) == ([Choice("", "length")], Usage(5, 92))
        assert len(provider.requests) == 1

    def test_a_model_may_give_one_candidate_only(self, backend, provider):
        message = "Multiple candidates is not enabled for this model"
        provider.script = rejecting(lambda seen: seen.n > 1, message)
        assert len(ask_until_accepted(backend, choices=8).choices) == 1


@only("bedrock")
class TestBedrock:
    def test_the_region_is_part_of_the_endpoint(self, name, provider, monkeypatch):
        monkeypatch.setenv("AWS_REGION", "eu-west-3")
        assert made(name).endpoint == "https://bedrock-runtime.eu-west-3.amazonaws.com"
        assert made(name, provider.url).endpoint == f"{provider.url}#eu-west-3"

    def test_making_one_looks_for_no_credentials(self, name, monkeypatch):
        lookups = []
        monkeypatch.setattr("botocore.session.Session.get_credentials", lambda _: lookups.append(1))
        made(name)
        assert not lookups

    def test_a_bearer_token_is_enough(self, name, self_signed, monkeypatch, recwarn):
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "dummy-token")
        with Provider(tls=self_signed) as provider:
            backend = started(name, provider.url, verify_certificate=False)
            ask(backend)
        assert provider.requests[0].auth == "Bearer dummy-token"
        assert "dummy-token" in backend.secrets()

    def test_stop_strings_are_dropped_for_a_model_without_them(self, backend, provider):
        message = "This model doesn't support the stopSequences field. Remove it and try again."
        provider.script = rejecting(lambda seen: seen.stop, message)
        assert ask_until_accepted(backend, stop=("x",)).choices == [Choice("ok")]


@only("ollama")
class TestOllama:
    def test_the_content_follows_the_weights(self, name, provider):
        provider.digests = {"m:latest": "1", "m:7b": "2", "m:cloud": "3"}
        contents = [made(name, provider.url, tag).content() for tag in ("m", "m:7b", "m:cloud")]
        assert contents == ["1", "2", None]

    def test_a_model_that_is_not_pulled_is_told_so(self, backend, provider):
        provider.digests = {}
        provider.queue(Reply(status=404, message="model 'm' not found"))
        for call in (backend.content, lambda: ask(backend)):
            with pytest.raises(ModelError, match="ollama pull m"):
                call()

    def test_no_server_is_told_so(self, name, closed_url):
        with pytest.raises(ModelError, match="ollama serve"):
            made(name, closed_url).content()

    def test_the_context_length_is_sent(self, name, provider):
        ask(started(name, provider.url, loading=Loading(num_ctx=8192)))
        assert provider.requests[0].body["options"]["num_ctx"] == 8192
