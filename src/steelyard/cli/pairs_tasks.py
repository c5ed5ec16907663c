"""`steelyard pairs tasks`: a model writes each task in two languages."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from steelyard.cli.code_options import Group
from steelyard.cli.flags import words_in
from steelyard.cli.groups import with_options
from steelyard.cli.model_options import EstimateFlag
from steelyard.cli.output import JsonFlag, ParallelOption, progress_bar, show
from steelyard.cli.pairs_models import panel_options
from steelyard.cli.pairs_options import LanguagesOption, ProfileOption, TimeoutOption, tool_options
from steelyard.cli.pairs_output import OutputOption, usable_output, write_output
from steelyard.cli.place import open_venue, placed
from steelyard.core.errors import InputError

if TYPE_CHECKING:
    from steelyard.suites.pairs.tasks.study import Study


class SuiteChoice(StrEnum):
    COMPLETION = "completion"
    SAFETY = "safety"
    EFFECTS = "effects"


class RuleChoice(StrEnum):
    EVEN = "even"
    ORIGINAL = "original"


def study_options(
    file: Annotated[
        Path | None,
        Argument(metavar="[MANIFEST]", help="A manifest of tasks. By default, a bundled one."),
    ] = None,
    manifest: Annotated[Path | None, Option(help="The same, as a flag.")] = None,
    languages: LanguagesOption = "",
    suite: Annotated[
        SuiteChoice | None,
        Option(case_sensitive=False, help="By default, the one that the manifest shows."),
    ] = None,
    rule: Annotated[
        RuleChoice,
        Option(
            case_sensitive=False, help="even scores both languages alike. original is Calor's rule."
        ),
    ] = RuleChoice.EVEN,
    category: Annotated[list[str] | None, Option(help="Only this category. Repeatable.")] = None,
    task: Annotated[
        list[str] | None, Option(help="Only this id or name, which may hold *. Repeatable.")
    ] = None,
    limit: Annotated[int | None, Option(min=1, help="Only the first so many tasks.")] = None,
    timeout: TimeoutOption = 5.0,
    guide: Annotated[
        list[str] | None,
        Option(metavar="LANGUAGE=FILE", help="A system message that teaches a language."),
    ] = None,
    profile: ProfileOption = None,
) -> "Study":
    from steelyard.store.home import Home
    from steelyard.suites.pairs.language import Languages
    from steelyard.suites.pairs.tasks.manifest import Selection, open_manifest, selected
    from steelyard.suites.pairs.tasks.rules import Rule
    from steelyard.suites.pairs.tasks.study import Study, chosen_languages, read_guides

    if file and manifest:
        raise InputError(f"There are two manifests, {file} and {manifest}. Give one.")
    if not 0 < timeout <= 3600:
        raise InputError(f"--timeout is {timeout}. Give seconds, above 0 and up to 3,600.")
    selection = Selection(categories=_members(category), tasks=_members(task), limit=limit)
    tasks = selected(open_manifest(file or manifest, suite.value if suite else None), selection)
    known = Languages(Home(), tasks.path.parent, profile or ())
    both = chosen_languages(known, tasks, words_in(languages))
    return Study(
        manifest=tasks,
        languages=both,
        rule=Rule(suite=tasks.suite, name=rule.value, limit_s=timeout),
        guides=read_guides(known, guide or (), both),
    )


def _members(given: list[str] | None) -> list[str]:
    return [member.strip() for each in given or () for member in each.split(",")]


@placed
@with_options(chosen=study_options, models=panel_options, tools=tool_options)
def tasks(
    *,
    chosen: Group,
    models: Group,
    estimate: EstimateFlag = False,
    tools: Group,
    parallel: ParallelOption = None,
    verbose: Annotated[bool, Option("--verbose", help="List every task.")] = False,
    output: OutputOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Have models write each task in two languages, then build and test the programs."""
    from msgspec.structs import replace

    from steelyard.engine.beginning import RunOptions
    from steelyard.store.home import Home
    from steelyard.suites.pairs import asking
    from steelyard.suites.pairs.tasks.report import study_warnings, tasks_report
    from steelyard.suites.pairs.tasks.study import conducted

    study, panel = chosen(), models()
    output = usable_output(output, [study.manifest.path])
    if estimate:
        report = asking.estimate(panel, study.survey(), Home())
        return show(replace(report, warnings=list(study_warnings(study))), as_json=as_json)
    with progress_bar("Asking and testing") as show_progress, open_venue() as venue:
        options = RunOptions(workers=parallel, show_progress=show_progress)
        with conducted(study, panel, tools(), venue, options) as results:
            report = tasks_report(study, results, every_task=verbose)
            if output:
                write_output(output, report)
    return show(report, as_json=as_json)
