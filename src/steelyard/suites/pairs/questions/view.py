"""How comprehension is shown: accuracy by category, and each question with its answers."""

import msgspec

from steelyard.core.dataset import Item
from steelyard.engine.opened import Opened, Trial
from steelyard.report.blocks import Beside, Block, Cell, Code, Mark, Part, Table
from steelyard.report.pages.cells import Ruler
from steelyard.report.pages.suite_view import SuiteView
from steelyard.report.text import interval_text, number
from steelyard.suites.pairs.questions.benchmark import Findings, Marked


class QuestionsView(SuiteView):
    title = "Questions about pairs"

    def overview(self, opened: Opened) -> list[Part]:
        assert opened.evaluation.summary
        findings = msgspec.convert(opened.evaluation.summary.annotations, Findings)
        found = [("All questions", findings.overall), *findings.categories.items()]
        names = list(findings.totals)
        ruler = Ruler(((each.difference, each.difference_interval) for _, each in found), 0)
        rows: list[list[Cell]] = [
            [
                category,
                each.questions,
                *map(each.shares.get, names),
                number(each.difference, "+"),
                interval_text(each.difference_interval, "+"),
                ruler.bar(each.difference, each.difference_interval),
            ]
            for category, each in found
        ]
        table = Table(
            ["Kind of question", "Questions", *names, "Difference", "95% interval", ""], rows
        )
        return [Part("Accuracy by category", [table, f"A difference above 0 favours {names[0]}."])]

    def question(self, opened: Opened, item: Item) -> list[Code]:
        return []

    def answer(self, opened: Opened, trial: Trial) -> list[Code]:
        replies = trial["candidate"]["value"]
        return [
            Code(
                f"Replies about {name}",
                "\n\n".join(f"{n}. {each[side]['text']}" for n, each in enumerate(replies, 1)),
            )
            for side, name in enumerate(opened.benchmark.protocol["languages"])
        ]

    def reasons(self, opened: Opened, item: Item, trial: Trial) -> list[Block]:
        names = opened.benchmark.protocol["languages"]
        marks = msgspec.convert(trial["evidence"], list[Marked])
        rows: list[list[Cell]] = [
            [
                f"{n}. {asked['question']}",
                str(asked["answer"]),
                *(
                    Mark(side.answer or "no answer", "good" if side.right else "bad")
                    for side in each.sides
                ),
            ]
            for n, (asked, each) in enumerate(zip(item.reference, marks, strict=True), 1)
        ]
        programs = zip(names, item.input["programs"], strict=True)
        return [
            Table(["Question", "Reference", *names], rows),
            Beside([Code(name, text, name) for name, text in programs]),
        ]
