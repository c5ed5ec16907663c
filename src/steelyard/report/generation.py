"""What asking a model will take, and what it took."""

from collections.abc import Iterator, Mapping

from steelyard.core.wording import counted
from steelyard.llm.accounts import LIKELY_OUTPUT_TOKENS, Account, Estimate
from steelyard.llm.asking import Order
from steelyard.llm.prices import dollars
from steelyard.report.blocks import Table
from steelyard.report.model import Report

_NO_PRICE = "The model has no known price. --price IN,OUT gives one, in USD for a million tokens."
_NOTHING_SENT = (
    f"A reply is taken to have {LIKELY_OUTPUT_TOKENS} tokens, or its limit if less. "
    "Reasoning takes more. Nothing was sent."
)


def estimate_report(estimate: Estimate) -> Report:
    rows = [
        ["input tokens", f"{estimate.input_tokens:,}", f"{estimate.most_input_tokens:,}"],
        ["output tokens", f"{estimate.output_tokens:,}", f"{estimate.most_output_tokens:,}"],
    ]
    if estimate.cost_usd is not None and estimate.most_cost_usd is not None:
        rows.append(["cost", dollars(estimate.cost_usd), dollars(estimate.most_cost_usd)])
    return Report(
        title=(
            f"{_replies(estimate.replies)}: {estimate.cached:,} cached, and "
            f"{estimate.replies - estimate.cached:,} in {counted(estimate.requests, 'request')}"
        ),
        tables=[Table(["", "about", "at most"], rows)],
        notes=[
            f"The cost is at {estimate.price}." if estimate.price else _NO_PRICE,
            _NOTHING_SENT,
        ],
        document={"estimate": estimate},
    )


def estimates_report(estimates: Mapping[str, Estimate]) -> Report:
    """For several models, by name."""
    reports = {name: estimate_report(each) for name, each in estimates.items()}
    priced = [each for each in estimates.values() if each.price]
    cost_usd = sum(each.cost_usd or 0 for each in priced) if priced else None
    most_usd = sum(each.most_cost_usd or 0 for each in priced) if priced else None
    total = f"In all, about {dollars(cost_usd or 0)} and at most {dollars(most_usd or 0)}."
    return Report(
        title="\n".join(f"{name}: {report.title}" for name, report in reports.items()),
        tables=[
            Table([name, *table.heading[1:]], table.rows)
            for name, report in reports.items()
            for table in report.tables
        ],
        notes=[
            *([total] if len(priced) > 1 else []),
            *(f"{name}: {report.notes[0]}" for name, report in reports.items()),
            _NOTHING_SENT,
        ],
        document={"estimates": estimates, "cost_usd": cost_usd, "most_cost_usd": most_usd},
    )


def usage_text(input_tokens: float, output_tokens: float, cost_usd: float | None = None) -> str:
    tokens = f"{input_tokens:,.0f} input and {output_tokens:,.0f} output tokens"
    return tokens if cost_usd is None else f"{tokens}, {dollars(cost_usd)}"


def account_warnings(account: Account, order: Order, pinned: bool) -> Iterator[str]:
    sampling, total = order.sampling, _replies(account.replies)
    if account.cut_off:
        yield (
            f"{account.cut_off:,} of {total} were cut off at the limit of "
            f"{sampling.max_tokens:,} tokens. --max-new-tokens raises it."
        )
    if account.refused:
        yield f"{account.refused:,} of {total} were refused, by the model or its provider."
    if account.empty:
        yield f"The model ended {account.empty:,} of {total} without writing anything."
    if account.all_alike:
        yield "Each task's samples are all the same. The server may be ignoring the temperature."
    asked = {"temperature": sampling.temperature}
    if sampling.temperature:
        asked["top_p"] = sampling.top_p
    for name, value in asked.items():
        if any(sent.get(name) is None for sent in account.sent):
            yield f"The model does not take {name} {value:g}, so it ran at its own default."
    if account.resumed and not pinned:
        yield (
            f"{_replies(account.resumed)} came from the start of this run, at {account.started}. "
            "If the server's model has changed since, ask again with --refresh-cache."
        )


def account_notes(account: Account) -> Iterator[str]:
    cached = account.replies - account.asked
    yield f"{_replies(account.replies)}: {account.asked:,} new, {cached:,} from the cache."
    usage = usage_text(account.input_tokens, account.output_tokens, account.cost_usd)
    about = "about " if account.tokens_estimated else ""
    yield f"They took {about}{usage}" + (f" at {account.price}." if account.price else ".")
    spent = None if account.spent_usd is None else dollars(account.spent_usd)
    if spent and spent != dollars(account.cost_usd or 0):
        yield f"This run spent {'up to ' if account.spent_usd else ''}{spent}."


def _replies(count: int) -> str:
    return f"{count:,} {'reply' if count == 1 else 'replies'}"
