"""How a check of pairs is shown: both sides, and the input on which they differ."""

import msgspec

from steelyard.core.dataset import Item
from steelyard.engine.opened import Opened, Trial
from steelyard.report.blocks import Beside, Block, Cell, Code, Facts, Mark
from steelyard.report.pages.suite_view import SuiteView, as_code
from steelyard.suites.pairs.equivalence.verdicts import Finding
from steelyard.suites.pairs.sides_view import sides_as_code


class CheckView(SuiteView):
    title = "Equivalence of pairs"

    def question(self, opened: Opened, item: Item) -> list[Code]:
        return [as_code("Given inputs", item.input)]

    def answer(self, opened: Opened, trial: Trial) -> list[Code]:
        return sides_as_code(trial["candidate"]["value"]["sides"])

    def reasons(self, opened: Opened, item: Item, trial: Trial) -> list[Block]:
        finding = msgspec.convert(trial["evidence"], Finding)
        blocks: list[Block] = [Mark(finding.reason, "unsure")] if finding.reason else []
        if difference := finding.difference:
            blocks.append(
                Mark(f"The sides differ in {difference.function or 'their output'}", "bad")
            )
            results = (as_code(language, each) for language, each in difference.results.items())
            blocks += [as_code("On the input", difference.input), Beside(list(results))]
        rows: list[tuple[str, Cell]] = [
            ("agreed on inputs", finding.inputs),
            ("set aside", finding.set_aside),
        ]
        return [*blocks, Facts([*rows, *(("structure", flag) for flag in finding.flags)])]
