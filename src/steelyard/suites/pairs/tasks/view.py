"""How tasks are shown: the two languages by category, and what the model wrote in each."""

import msgspec

from steelyard.core.dataset import Item
from steelyard.engine.opened import Opened, Trial
from steelyard.report.blocks import Block, Cell, Code, Part, Table
from steelyard.report.pages.cells import Ruler, marked
from steelyard.report.pages.suite_view import SuiteView, as_code
from steelyard.report.text import interval_text
from steelyard.suites.pairs.tasks.benchmark import Contrast
from steelyard.suites.pairs.tasks.rules import Graded


class TasksView(SuiteView):
    title = "Tasks in two languages"

    def overview(self, opened: Opened) -> list[Part]:
        assert opened.evaluation.summary
        given, names = opened.evaluation.summary.annotations, opened.benchmark.protocol["languages"]
        found = msgspec.convert(
            [("All tasks", given["overall"]), *given["categories"].items()],
            list[tuple[str, Contrast]],
        )
        ruler = Ruler(
            ((each.ratio.value, each.ratio.interval) for _, each in found), 1, logarithmic=True
        )
        rows: list[list[Cell]] = [
            [
                category,
                each.tasks,
                *(each.scores[name].value for name in names),
                each.ratio.value,
                interval_text(each.ratio.interval),
                ruler.bar(each.ratio.value, each.ratio.interval),
            ]
            for category, each in found
        ]
        table = Table(["Category", "Tasks", *names, "Ratio", "95% interval", ""], rows)
        return [Part("Ratios by category", [table, f"A ratio above 1 favours {names[0]}."])]

    def question(self, opened: Opened, item: Item) -> list[Code]:
        prompts = [Code(f"Prompt for {name}", each["text"]) for name, each in item.input.items()]
        return [*prompts, as_code("Tests", item.reference)]

    def answer(self, opened: Opened, trial: Trial) -> list[Code]:
        graded, replies = trial["evidence"] or {}, trial["candidate"]["value"]
        return [
            Code(name, code, name)
            if (code := graded.get(name, {}).get("code"))
            else Code(f"Reply for {name}", reply["text"])
            for name, reply in replies.items()
        ]

    def reasons(self, opened: Opened, item: Item, trial: Trial) -> list[Block]:
        rows: list[list[Cell]] = [
            [
                name,
                marked(each.status),
                each.score,
                f"{each.passed} of {each.cases}",
                each.problem or "",
            ]
            for name, each in msgspec.convert(trial["evidence"], dict[str, Graded]).items()
        ]
        return [Table(["Language", "Status", "Score", "Cases passed", "First problem"], rows)]
