"""How efficiency is shown: a sample among its task's clusters."""

from collections import Counter
from collections.abc import Mapping

from steelyard.core.dataset import Item
from steelyard.core.wording import counted
from steelyard.engine.opened import Opened, Trial
from steelyard.report.blocks import Axis, Block, Cell, Code, Mark, Part, Plot, Point, Series, Table
from steelyard.report.pages.suite_view import SuiteView
from steelyard.suites.code.efficiency.dps import NO_MATCH


class EfficiencyView(SuiteView):
    title = "Code efficiency"

    def overview(self, opened: Opened) -> list[Part]:
        assert opened.evaluation.summary
        rule, tasks = opened.benchmark.protocol, opened.evaluation.summary.annotations["tasks"]
        note = (
            f"DPS covers {tasks.get('dps', 0):,} of {counted(opened.index.size, 'task')}: those "
            f"with at least {counted(rule['min_correct'], 'right sample')}, and references "
            f"that can be run. The meter is {rule['meter']['name']}."
        )
        return [Part("", [note])]

    def question(self, opened: Opened, item: Item) -> list[Code]:
        return [Code("Prompt", item.input["prompt"].strip("\n"), "python")]

    def answer(self, opened: Opened, trial: Trial) -> list[Code]:
        value = trial["candidate"]["value"]
        return [Code("Sample", value["solution"], "python")] if value else []

    def reasons(self, opened: Opened, item: Item, trial: Trial) -> list[Block]:
        evidence = trial["evidence"]
        causes = evidence.get("cause"), evidence.get("task", {}).get("unscorable")
        return [Mark(f"On the heavy input: {cause}", "bad") for cause in causes if cause]

    def remark(self, trial: Trial) -> str:
        evidence = trial["evidence"] or {}
        cluster = evidence.get("cluster", NO_MATCH)
        return evidence.get("cause") or ("" if cluster == NO_MATCH else f"cluster {cluster + 1}")

    def among(
        self, opened: Opened, item: Item, trials: Mapping[int, Trial], shown: int
    ) -> list[Part]:
        counts = (trials.get(0, {}).get("evidence") or {}).get("task", {}).get("references")
        if not counts:
            return []
        heavy = item.reference["heavy"]
        clusters = {n: (trial["evidence"] or {}).get("cluster") for n, trial in trials.items()}
        sizes, own = Counter(clusters.values()), clusters[shown]
        rows: list[list[Cell]] = [
            [
                f"{n + 1}",
                "not counted" if count is None else f"{count:,}",
                score,
                sizes[n],
                "this sample" * (n == own),
            ]
            for n, (count, score) in enumerate(zip(counts, heavy["scores"], strict=True))
        ][::-1]
        rows.append(
            [
                "none",
                "slower than all, or wrong",
                0,
                sizes[NO_MATCH],
                "this sample" * (own == NO_MATCH),
            ]
        )
        table = Table(["Cluster", "Reference's instructions", "DPS", "Samples", "Here"], rows)
        references = [
            Code(f"Cluster {n + 1}, DPS {score:g}", source, "python")
            for n, (source, score) in enumerate(
                zip(heavy["references"], heavy["scores"], strict=True)
            )
        ]
        return [
            Part(
                "Among the efficiency clusters",
                [_plot(counts, heavy["scores"], trials, shown), table],
            ),
            Part("The references, fastest first", references[::-1], folded=True),
        ]


def _plot(
    counts: list[int | None], scores: list[float], trials: Mapping[int, Trial], shown: int
) -> Plot:
    samples = [
        Point(
            metrics["instructions"],
            metrics["dps"],
            tip=f"Trial {repeat + 1}: {metrics['instructions']:,} instructions",
            label="this sample" * (repeat == shown),
            tone="unsure" if repeat == shown else "plain",
        )
        for repeat, trial in trials.items()
        if (metrics := trial["metrics"]).get("instructions")
    ]
    references = [
        Point(count, score, tip=f"Reference of cluster {n + 1}: {count:,} instructions")
        for n, (count, score) in enumerate(zip(counts, scores, strict=True))
        if count
    ]
    return Plot(
        "A sample gets the score of the fastest reference that it matches or beats",
        Axis("instructions", logarithmic=True),
        Axis("DPS"),
        [Series("samples", samples), Series("references", references, joined=True)],
    )
