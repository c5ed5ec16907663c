"""One item: what was asked, what came back, and why it got its score."""

from collections.abc import Iterator, Mapping
from math import isnan

from msgspec.structs import replace

from steelyard.core.errors import InputError
from steelyard.core.jsonvalues import to_json
from steelyard.core.wording import counted, shortened
from steelyard.engine.comparing import require_same_benchmark
from steelyard.engine.inspecting import artifacts_of
from steelyard.engine.opened import Opened, Trial
from steelyard.llm.prices import dollars
from steelyard.report.blocks import Beside, Block, Cell, Code, Facts, Link, Links, Part, Table
from steelyard.report.model import Report
from steelyard.report.pages.addresses import ComparisonAt, DownloadAt, ItemAt, ItemPairAt
from steelyard.report.pages.cells import marked, preview
from steelyard.report.pages.site import Site
from steelyard.report.text import duration, number

_MOST_TRIALS = 200
_MOST_ARTIFACTS = 200
_MOST_METRICS = 8
_MOST_LINES_TO_MATCH = 500
_MOST_MARKED = 0.6
_REMARK_CHARACTERS = 100


def item_page(site: Site, address: ItemAt) -> Report:
    opened = site.open(address.id)
    view, position = site.view(opened), address.position
    (item,) = opened.items([position])
    trials = _trials(opened, position, address.repeat or 0)
    repeat = _extreme(opened, trials, worst=True) if address.repeat is None else address.repeat
    parts = []
    if trial := trials.get(repeat):
        many = len(opened.index.trials_of(position)) > 1
        blocks = [
            Beside(_answer(site, opened, trial)),
            *(view.reasons(opened, item, trial) if trial["outcome"] is not None else ()),
            _facts(site, opened, trial),
            *_files(opened, opened.index.trials_of(position)[repeat], trial),
        ]
        parts = [
            Part(f"Trial {repeat + 1}" if many else "Answer", blocks),
            *view.among(opened, item, trials, repeat),
            Part(
                "Every trial", _trial_table(site, opened, address, trials, repeat) if many else []
            ),
        ]
    steps = {"Previous": position - 1, "Next": position + 1}
    neighbours = [
        Link(t, str(ItemAt(address.id, p))) for t, p in steps.items() if 0 <= p < opened.index.size
    ]
    absent = "It has no answer yet." if opened.has_trials else "An exported file holds no answers."
    return Report(
        title=item.id,
        subtitle=" · ".join([*_figures(site, opened, position), *item.tags]),
        trail=[*site.trail(opened.evaluation.benchmark), site.link(opened)],
        verdict=marked(trial["outcome"] or "not scored yet") if trial else None,
        warnings=[] if trial else [absent],
        parts=[
            Part("", [Beside(view.question(opened, item))] if opened.has_trials else []),
            *parts,
            Part("", [Links(f"Item {position + 1:,} of {opened.index.size:,}", neighbours)]),
        ],
        is_live=opened.evaluation.state == "running" and not (trial and trial["outcome"]),
    )


def item_pair_page(site: Site, address: ItemPairAt) -> Report:
    old, new, position = site.open(address.old), site.open(address.new), address.position
    require_same_benchmark(old, new)
    stored = new if new.has_trials else old
    (item,) = stored.items([position])
    view, sides = site.view(new), {"Old": old, "New": new}
    got_worse = _standing(new, position) < _standing(old, position)
    rows: list[list[Cell]] = []
    answers, reasons = [], []
    for side, opened in sides.items():
        trials = _trials(opened, position, 0)
        # The two trials that show the change best.
        repeat = _extreme(opened, trials, worst=got_worse == (side == "New"))
        trial, title = trials.get(repeat), f"{side}: {opened.evaluation.candidate}"
        own = ItemAt(site.name_of(opened), position)
        outcome = marked(trial["outcome"] or "not scored yet") if trial else "no answer is at hand"
        rows.append(
            [
                side,
                Link(str(opened.evaluation.candidate), str(own)),
                outcome,
                ", ".join(_figures(site, opened, position)),
            ]
        )
        title += f", trial {repeat + 1}" * (len(trials) > 1)
        codes = _answer(site, opened, trial) if trial else []
        answers.append([replace(each, title=f"{title} · {each.title}") for each in codes])
        if trial and trial["outcome"] is not None:
            reasons.append(Part(f"Evidence, {side.lower()}", view.reasons(opened, item, trial)))
    pairs = [_with_changes_marked(*pair) for pair in zip(*answers, strict=False)]
    rest = [each for side in answers for each in side[len(pairs) :]]
    is_marked = any(isinstance(c, Code) and c.marked for pair in pairs for c in pair.blocks)
    note = ["Marked lines differ between the two."] if is_marked else []
    back = Link(
        f"{old.evaluation.candidate} → {new.evaluation.candidate}",
        str(ComparisonAt(address.old, address.new)),
    )
    return Report(
        title=item.id,
        subtitle=" · ".join(item.tags),
        trail=[*site.trail(new.evaluation.benchmark), back],
        parts=[
            Part("", [Table(["", "Candidate", "Outcome", "Figures"], rows)]),
            Part("Outputs", [*pairs, *rest, *note]),
            *reasons,
            Part("Item", [Beside(view.question(stored, item))] if stored.has_trials else []),
        ],
    )


def _trials(opened: Opened, position: int, around: int) -> dict[int, Trial]:
    """By repeat."""
    numbers = opened.index.trials_of(position)
    if around >= len(numbers):
        raise InputError(f"That item has only {counted(len(numbers), 'trial')}.")
    start = around - around % _MOST_TRIALS
    found = opened.trials(numbers[start : start + _MOST_TRIALS])
    return {trial - numbers.start: each for trial, each in found.items()}


def _extreme(opened: Opened, trials: Mapping[int, Trial], *, worst: bool) -> int:
    """The first of the trials that did worst, or best. Without a metric to tell, more is better."""
    lower = {m.item_metric for m in opened.benchmark.metrics if m.better == "lower"}
    declared = [m.item_metric for m in opened.benchmark.metrics]

    def merit(repeat: int) -> tuple[float, ...]:
        metrics = trials[repeat]["metrics"]
        names = [name for name in declared if name in metrics] or list(metrics)
        figures = (metrics[name] * (-1 if name in lower else 1) for name in names)
        return not trials[repeat]["candidate"]["error"], *figures

    return (min if worst else max)(trials, key=merit, default=0)


def _standing(opened: Opened, position: int) -> list[float]:
    figures = opened.index.figures
    return [
        figures[m.item_metric][position] * (1 if m.better == "higher" else -1)
        for m in opened.benchmark.metrics
        if m.item_metric in figures
    ]


def _figures(site: Site, opened: Opened, position: int) -> Iterator[str]:
    for name, column in list(opened.index.figures.items())[:_MOST_METRICS]:
        if not isnan(figure := column[position]):
            yield f"{site.view(opened).figure_title(opened, name)}: {number(figure)}"


def _answer(site: Site, opened: Opened, trial: Trial) -> list[Code]:
    if error := trial["candidate"]["error"]:
        return [
            Code(
                f"The candidate failed: {error['kind']}",
                error["traceback"] or error["message"],
                "pytb",
            )
        ]
    return site.view(opened).answer(opened, trial)


def _with_changes_marked(old: Code, new: Code) -> Beside:
    from difflib import SequenceMatcher

    before, after = old.text.split("\n"), new.text.split("\n")
    marks: tuple[list[int], list[int]] = [], []
    if 1 < max(len(before), len(after)) <= _MOST_LINES_TO_MATCH:
        for change, *bounds in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
            if change != "equal":
                marks[0].extend(range(bounds[0] + 1, bounds[1] + 1))
                marks[1].extend(range(bounds[2] + 1, bounds[3] + 1))
    if len(marks[0]) + len(marks[1]) > _MOST_MARKED * (len(before) + len(after)):
        marks = [], []
    return Beside([replace(old, marked=marks[0]), replace(new, marked=marks[1])])


def _facts(site: Site, opened: Opened, trial: Trial) -> Facts:
    candidate, view = trial["candidate"], site.view(opened)
    rows: list[tuple[str, Cell]] = [
        (view.figure_title(opened, name), value) for name, value in trial["metrics"].items()
    ]
    workers = {"answered on": candidate["worker"], "scored on": trial["worker"]}
    rows += [pair for pair in workers.items() if pair[1]]
    if candidate["wall_s"] is not None:
        rows.append(("candidate's time", duration(candidate["wall_s"])))
    if candidate["input_tokens"] is not None:
        rows.append(
            ("tokens", f"{candidate['input_tokens']:,} in, {candidate['output_tokens']:,} out")
        )
    if candidate["cost_usd"] is not None:
        rows.append(("cost", dollars(candidate["cost_usd"])))
    return Facts(rows)


def _files(opened: Opened, trial_number: int, trial: Trial) -> Iterator[Block]:
    whole = DownloadAt(opened.evaluation.id, trial_number)
    stages = artifacts_of(trial)
    rows: list[list[Cell]] = [
        [Link(name, str(replace(whole, stage=stage, name=name))), stage]
        for stage, artifacts in stages.items()
        for name in artifacts
    ]
    yield Table(["Artifact", "Made by"], rows[:_MOST_ARTIFACTS])
    if len(rows) > _MOST_ARTIFACTS:
        yield f"Of {len(rows):,} artifacts, `steelyard benchmark evidence --export` has the rest."
    yield Links("Download", [Link("This trial as JSON", str(whole))])


def _worth_a_page(trials: Mapping[int, Trial], address: ItemAt, shown: int) -> set[int]:
    """A file has room for one trial of each outcome. Only an item's first page leads to them."""
    if address.repeat is not None:
        return set()
    firsts = {trials[repeat]["outcome"]: repeat for repeat in [*reversed(list(trials)), shown]}
    return set(firsts.values()) - {shown}


def _trial_table(
    site: Site, opened: Opened, address: ItemAt, trials: Mapping[int, Trial], shown: int
) -> list[Block]:
    view = site.view(opened)
    every_name = dict.fromkeys(name for each in trials.values() for name in each["metrics"])
    names = list(every_name)[:_MOST_METRICS]
    linked = _worth_a_page(trials, address, shown) if site.is_file else trials.keys()
    rows: list[list[Cell]] = []
    for repeat, trial in trials.items():
        label, error = f"Trial {repeat + 1}", trial["candidate"]["error"]
        remark = error["message"] if error else view.remark(trial)
        if not remark and not opened.benchmark.evaluator.is_built_in:
            remark = preview(to_json(trial["candidate"]["value"]), _REMARK_CHARACTERS)
        rows.append(
            [
                Link(label, str(replace(address, repeat=repeat)), repeat == shown)
                if repeat in linked
                else label,
                marked(trial["outcome"] or "not scored yet"),
                *map(trial["metrics"].get, names),
                shortened(remark, _REMARK_CHARACTERS),
            ]
        )
    total = len(opened.index.trials_of(address.position))
    blocks: list[Block] = [
        Table(
            ["Trial", "Outcome", *(view.figure_title(opened, name) for name in names), "In short"],
            rows,
        )
    ]
    if total > _MOST_TRIALS:
        start = shown - shown % _MOST_TRIALS
        steps = {"Previous": start - _MOST_TRIALS, "Next": start + _MOST_TRIALS}
        links = [
            Link(t, str(replace(address, repeat=r))) for t, r in steps.items() if 0 <= r < total
        ]
        blocks += [f"These are {len(rows):,} of its {total:,} trials.", Links("More trials", links)]
    return blocks
