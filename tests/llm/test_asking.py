import socket
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import count

import pytest
from support.providers import Provider, Reply

from steelyard.core.errors import InputError, PlatformError
from steelyard.llm import pacing
from steelyard.llm.accounts import account_of, estimate_for
from steelyard.llm.asking import Asking, Order
from steelyard.llm.backends import open_backend
from steelyard.llm.messages import Prompt, Sampling, Usage
from steelyard.llm.model import Model
from steelyard.llm.prices import dollars, given_price, listed_price
from steelyard.llm.sending import Traffic
from steelyard.store.database import Database
from steelyard.store.home import Home

HOSTED = ["openai", "anthropic", "google", "bedrock", "ollama"]
KEY = "sk-secret-0123456789abcdefghij"
WARM = Sampling(temperature=0.8)
# A dollar for each token of output, so that a reply costs 5 and may cost 10.
PRICED = {"price": given_price(0, 1e6), "sampling": Sampling(max_tokens=10, temperature=1)}


@pytest.fixture
def provider(home, monkeypatch):
    for name in "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "AWS_SECRET_ACCESS_KEY":
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIAEXAMPLE")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setattr(pacing, "_FIRST_BACKOFF_S", 0.004)
    serial = count()
    with Provider(lambda seen: Reply(texts=[f"{next(serial)}" for _ in range(seen.n)])) as server:
        yield server


def ask(provider, prompts=("p",), backend="openai", model=None, **order):
    """The replies' texts for each prompt, and the account."""
    model = Model(
        **{"name": "m", "backend": backend, "base_url": provider.url_for(backend)} | (model or {})
    )
    prompts = [Prompt(text=each) if isinstance(each, str) else each for each in prompts]
    with Database(Home()) as database:
        asking = Asking(database, open_backend(model), prompts, Order(**order))
        with asking.running():
            arrived = sorted(
                (p, n, reply.text) for batch in asking.arrivals(1) for p, n, reply in batch
            )
            account = account_of(asking)
    slots = [(p, n) for p in range(len(prompts)) for n in range(order.get("samples", 1))]
    assert [each[:2] for each in arrived] == slots
    return [[text for at, _, text in arrived if at == p] for p in range(len(prompts))], account


def many(number):
    return [f"p{n}" for n in range(number)]


@pytest.mark.parametrize("backend", HOSTED)
class TestEveryHostedBackend:
    @pytest.mark.parametrize(
        "setback",
        [Reply(status=429), Reply(status=500), Reply(drop=True), Reply(texts=[], usage=(10, 0))],
        ids=["429", "500", "dropped", "no choice"],
    )
    def test_a_setback_is_retried(self, provider, backend, setback):
        provider.queue(setback, setback)
        assert ask(provider, backend=backend)[0] == [["0"]]
        assert len(provider.requests) == 3

    def test_a_bad_key_stops_the_run_and_is_not_repeated(self, provider, backend, monkeypatch):
        monkeypatch.setenv("OLLAMA_API_KEY", KEY)
        provider.script = lambda seen: Reply(status=401, message=f"Wrong key {KEY}")
        with pytest.raises(PlatformError, match="Wrong key") as raised:
            ask(provider, many(20), backend, traffic=Traffic(concurrency=2))
        assert KEY not in str(raised.value)
        assert len(provider.requests) <= 2

    def test_too_few_choices_are_topped_up(self, provider, backend):
        serial = count()
        provider.script = lambda seen: Reply(texts=[f"{next(serial)}"])
        (texts,), account = ask(provider, backend=backend, samples=5, sampling=WARM)
        assert sorted(texts) == list("01234")
        assert (account.input_tokens, account.output_tokens) == (50, 25)

    def test_a_turn_with_no_tokens_is_an_outage_and_not_an_answer(self, provider, backend):
        provider.script = lambda seen: Reply(text="", usage=(10, 0))
        with pytest.raises(PlatformError, match=r"no reply\. Gave up after 6 attempts"):
            ask(provider, backend=backend)

    def test_replies_that_the_model_left_empty_or_unfinished_are_counted(self, provider, backend):
        provider.queue(Reply(text=""), Reply(finish="length"), Reply(text="", finish="refused"))
        _, account = ask(provider, many(4), backend)
        assert (account.empty, account.cut_off, account.replies) == (1, 1, 4)
        assert account.refused == (backend != "ollama")  # whose protocol has no refusal


def test_no_more_requests_are_under_way_than_allowed(provider):
    provider.script = lambda seen: Reply(delay_s=0.1)
    ask(provider, many(20), traffic=Traffic(concurrency=5))
    assert provider.peak_in_flight == 5


def test_retry_after_holds_back_every_request(provider):
    times = []
    provider.script = lambda seen: times.append(time.monotonic()) or Reply(delay_s=0.1)
    provider.queue(Reply(status=429, headers={"Retry-After": "1"}))
    start = time.monotonic()
    ask(provider, many(6), traffic=Traffic(concurrency=2))
    assert len(times) == 6
    assert sum(each - start < 1 for each in times) <= 1


def test_a_wait_of_hours_ends_the_run(provider):
    provider.queue(Reply(status=429, headers={"Retry-After": "7200"}))
    with pytest.raises(PlatformError, match="wait 7,200 s"):
        ask(provider)


def test_a_server_that_takes_two_requests_at_once_is_worked_through(provider):
    slots = threading.Semaphore(2)

    def script(seen):
        if not slots.acquire(blocking=False):
            return Reply(status=429)
        time.sleep(0.02)
        slots.release()
        return Reply()

    provider.script = script
    assert ask(provider, many(60))[1].replies == 60
    assert len(provider.requests) < 150


def test_one_prompt_that_always_fails_does_not_hold_up_the_others(provider):
    provider.script = lambda seen: Reply(status=500 if seen.prompt == "p0" else 200, delay_s=0.01)
    with pytest.raises(PlatformError, match="Gave up"):
        ask(provider, many(40), traffic=Traffic(concurrency=2))
    provider.script = lambda seen: Reply()
    _, account = ask(provider, many(40))
    assert (account.asked, account.resumed) == (1, 39)


def test_an_outage_ends_the_run_without_trying_every_prompt(provider):
    provider.script = lambda seen: Reply(status=500)
    with pytest.raises(PlatformError, match="Gave up after 6 attempts"):
        ask(provider, many(100), traffic=Traffic(concurrency=2))
    assert len(provider.requests) <= 12


def test_samples_are_asked_for_in_requests_of_the_given_size(provider):
    (texts,), _ = ask(provider, samples=10, sampling=WARM, traffic=Traffic(choices=4))
    assert len(set(texts)) == 10
    assert Counter(seen.n for seen in provider.requests) == {4: 2, 2: 1}


def test_a_reply_is_cut_at_a_stop_that_the_server_ignored(provider):
    provider.queue(Reply(text="  return 1\nprint(2)\ndef g", finish="length"))
    texts, account = ask(provider, [Prompt(text="p", chat=False, stop=("\ndef ", "\nprint("))])
    assert (texts, account.cut_off) == ([["  return 1"]], 0)


@pytest.mark.parametrize("chat", [True, False])
@pytest.mark.parametrize(("text", "finish"), [("", "stop"), ("", "length"), ("\n", "stop")])
def test_a_blank_reply_without_tokens_is_never_an_answer(provider, chat, text, finish):
    provider.queue(Reply(text=text, finish=finish, usage=(10, 0)))
    assert ask(provider, [Prompt(text="p", chat=chat, stop=("x",))])[0] == [["0"]]


def test_half_a_character_does_not_spoil_a_reply(provider):
    provider.queue(Reply(text="ok \ud83d", finish="length"))
    assert ask(provider)[0] == [["ok \ud83d"]]


def test_a_bad_key_does_not_wait_for_slow_replies(provider):
    provider.queue(Reply(delay_s=3600), Reply(status=401))
    with pytest.raises(PlatformError, match="401"):
        ask(provider, many(2))


def test_a_server_that_only_trickles_ends_the_run(provider):
    def trickle(listener):
        with listener.accept()[0] as connection, suppress(OSError):
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n")
            for _ in range(99):
                connection.sendall(b" ")
                time.sleep(0.1)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=trickle, args=[listener], daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        with pytest.raises(PlatformError, match="finished no reply in 1 s"):
            ask(provider, model={"base_url": url, "timeout_s": 0.5})


def test_a_corrected_price_applies_to_cached_replies(provider):
    for usd in 1, 100:
        _, account = ask(provider, model={"revision": "1"}, price=given_price(0, usd * 1e6))
        assert account.cost_usd == 5 * usd


def test_a_server_that_ignores_the_temperature_is_noticed(provider):
    assert not ask(provider, samples=2, sampling=WARM)[1].all_alike
    provider.script = lambda seen: Reply()
    assert ask(provider, samples=2, sampling=WARM)[1].all_alike


def test_ollama_neither_penalises_repeats_nor_shortens_a_prompt(provider):
    ask(provider, backend="ollama")
    body = provider.requests[0].body
    assert (body["options"]["repeat_penalty"], body["truncate"]) == (1, False)


def test_two_equal_prompts_get_replies_of_their_own(provider):
    first, second = ask(provider, ["p", "p"])[0]
    assert first != second


class TestCache:
    pinned = {"revision": "one"}  # noqa: RUF012

    def test_a_server_is_asked_again_once_the_run_has_finished(self, provider):
        assert [ask(provider)[0], ask(provider)[0]] == [[["0"]], [["1"]]]

    def test_a_named_revision_is_reused_and_topped_up(self, provider):
        (two,), _ = ask(provider, model=self.pinned, samples=2, sampling=WARM)
        (three,), account = ask(provider, model=self.pinned, samples=3, sampling=WARM)
        assert (three[:2], account.asked) == (two, 1)

    @pytest.mark.parametrize(
        "change",
        [
            {"model": {"revision": "two"}},
            {"model": {"revision": "one", "name": "n"}},
            {"sampling": WARM},
            {"sampling": Sampling(max_tokens=9)},
            {"prompts": ["q"]},
            {"prompts": [Prompt(text="p", system="s")]},
            {"backend": "anthropic"},
            {"reuse": "unfinished"},
        ],
        ids=str,
    )
    def test_any_change_asks_again(self, provider, change):
        ask(provider, model=self.pinned)
        assert ask(provider, **{"model": self.pinned} | change)[0] == [["1"]]

    def test_another_endpoint_asks_again(self, provider):
        ask(provider, model=self.pinned)
        with Provider() as other:
            assert ask(other, model=self.pinned)[0] == [["ok"]]

    def test_a_refresh_replaces_the_replies_for_later_runs(self, provider):
        ask(provider, model=self.pinned)
        ask(provider, model=self.pinned, reuse="unfinished")
        assert ask(provider, model=self.pinned)[0] == [["1"]]

    def test_ollama_is_asked_again_when_its_model_changes(self, provider):
        assert ask(provider, backend="ollama")[0] == ask(provider, backend="ollama")[0]
        provider.digests["m:latest"] = "b" * 64
        assert ask(provider, backend="ollama")[0] == [["1"]]

    @pytest.mark.parametrize(
        ("first", "second", "asked"),
        [
            ("all", "all", 2),
            ("all", "unfinished", 3),
            ("unfinished", "unfinished", 2),
            ("unfinished", "all", 2),
            ("unfinished", "none", 3),
        ],
    )
    def test_an_unfinished_run_goes_on(self, provider, first, second, asked):
        provider.queue(Reply(), Reply(status=401))
        with pytest.raises(PlatformError):
            ask(provider, many(3), reuse=first, traffic=Traffic(concurrency=1))
        assert ask(provider, many(3), reuse=second)[1].asked == asked

    def test_an_unfinished_run_does_not_go_on_with_another_model(self, provider):
        provider.queue(Reply(served_by="m-january"), Reply(status=401))
        with pytest.raises(PlatformError):
            ask(provider, many(3), traffic=Traffic(concurrency=1))
        provider.script = lambda seen: Reply(served_by="m-june")
        for _ in range(2):
            with pytest.raises(InputError, match=r"began with m-january, .* now m-june"):
                ask(provider, many(3))
        assert ask(provider, many(3), reuse="none")[1].served_by == ["m-june"]

    def test_an_unfinished_run_serves_no_other_run(self, provider):
        provider.queue(Reply(), Reply(status=401))
        with pytest.raises(PlatformError):
            ask(provider, many(3), traffic=Traffic(concurrency=1))
        assert ask(provider, many(2))[1].asked == 2

    def test_a_reply_on_its_way_when_the_run_stops_is_kept(self, provider):
        provider.queue(Reply(delay_s=0.3), Reply(status=401))
        with pytest.raises(PlatformError):
            ask(provider, many(2))
        assert ask(provider, many(2))[1].asked == 1


class TestBudget:
    def test_it_holds_when_every_reply_costs_its_worst(self, provider):
        provider.script = lambda seen: Reply(usage=(1, 10), delay_s=0.05)
        with pytest.raises(PlatformError, match=r"budget of \$95.00 .* up to \$90.00"):
            ask(provider, many(40), budget_usd=95, samples=4, **PRICED)
        assert sum(seen.n for seen in provider.requests) == 9

    def test_it_covers_the_attempts_of_one_run_together(self, provider):
        for _ in range(2):
            with pytest.raises(PlatformError, match="Raise --budget"):
                ask(provider, many(20), budget_usd=50, **PRICED)
            assert len(provider.requests) == 9
        _, account = ask(provider, many(20), budget_usd=105, **PRICED)
        assert (len(provider.requests), account.spent_usd, account.cost_usd) == (20, 100, 100)

    @pytest.mark.parametrize(
        "reply", [Reply(drop=True), Reply(usage=None), Reply(usage=(0, 0))], ids=str
    )
    def test_a_request_of_unknown_cost_counts_at_its_worst(self, provider, reply):
        provider.script = lambda seen: reply
        with pytest.raises(PlatformError, match="budget"):
            ask(provider, many(20), budget_usd=30, **PRICED)
        assert len(provider.requests) == 3

    def test_it_holds_when_the_server_bills_past_the_token_limit(self, provider):
        provider.script = lambda seen: Reply(usage=(1, 30), delay_s=0.05)
        with pytest.raises(PlatformError, match="bills beyond"):
            ask(provider, many(40), budget_usd=100, **PRICED)
        assert len(provider.requests) == 3

    def test_a_rejected_request_costs_nothing(self, provider):
        provider.queue(*[Reply(status=429)] * 3)
        assert ask(provider, budget_usd=10, **PRICED)[1].spent_usd == 5

    def test_it_is_refused_without_a_price(self, provider):
        with pytest.raises(InputError, match="--price"):
            ask(provider, budget_usd=1)
        assert not provider.requests


def test_an_estimate_sends_nothing_and_leaves_out_what_is_cached(provider):
    model = Model(name="m", backend="openai", base_url=provider.url_for("openai"), revision="1")
    ask(provider, many(2), model={"revision": "1"}, **PRICED)
    with Database(Home()) as database:
        prompts = [Prompt(text=text) for text in many(5)]
        estimate = estimate_for(database, model, lambda _: prompts, Order(**PRICED))
    assert (estimate.cached, estimate.requests, estimate.most_cost_usd) == (2, 3, 30)
    assert len(provider.requests) == 2


@pytest.mark.parametrize(
    ("backend", "name", "endpoint", "usd"),
    [
        ("openai", "gpt-4o-mini", "https://api.openai.com/v1", 0.075),
        ("openai", "gpt-4o-mini", "http://127.0.0.1:1/v1", 0.075),
        ("anthropic", "claude-sonnet-4-20250514", "https://api.anthropic.com", 1.8),
        ("openai", "my-checkpoint", "http://127.0.0.1:1/v1", None),
        ("google", "gemma-3-27b-it", "", None),
        ("ollama", "gpt-4o-mini", "http://127.0.0.1:1", None),
    ],
)
def test_list_prices(backend, name, endpoint, usd):
    price = listed_price(Model(name=name, backend=backend), endpoint)
    assert (price and price.usd(Usage(100_000, 100_000))) == pytest.approx(usd)


def test_small_sums_keep_their_digits():
    amounts = [0, 0.000123456, 0.5, 0.0999, 1234.567]
    assert list(map(dollars, amounts)) == ["$0.00", "$0.000123", "$0.50", "$0.0999", "$1,234.57"]
