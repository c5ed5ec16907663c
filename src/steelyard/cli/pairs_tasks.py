"""`steelyard pairs tasks`: a model writes each task in two languages."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from steelyard.cli.code_options import Group, SandboxChoice
from steelyard.cli.flags import words_in
from steelyard.cli.groups import with_options
from steelyard.cli.model_options import EstimateFlag
from steelyard.cli.output import JsonFlag, ParallelOption, progress_bar, show
from steelyard.cli.pairs_models import panel_options
from steelyard.cli.pairs_options import LanguagesOption, ProfileOption, ToolchainsOption
from steelyard.cli.place import open_venue, placed
from steelyard.core.errors import InputError

if TYPE_CHECKING:
    from steelyard.report.model import Report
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
        SuiteChoice | None, Option(help="By default, the one that the manifest shows.")
    ] = None,
    rule: Annotated[
        RuleChoice, Option(help="even scores both languages alike. original is Calor's rule.")
    ] = RuleChoice.EVEN,
    category: Annotated[list[str] | None, Option(help="Only this category. Repeatable.")] = None,
    task: Annotated[
        list[str] | None, Option(help="Only this id or name, which may hold *. Repeatable.")
    ] = None,
    limit: Annotated[int | None, Option(min=1, help="Only the first so many tasks.")] = None,
    time_limit: Annotated[float, Option(help="Seconds for one call.")] = 5.0,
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
    if not 0 < time_limit < 1e6:
        raise InputError(f"--time-limit is {time_limit}. Give seconds, above 0.")
    selection = Selection(categories=_members(category), tasks=_members(task), limit=limit)
    tasks = selected(open_manifest(file or manifest, suite.value if suite else None), selection)
    known = Languages(Home(), tasks.path.parent, profile or ())
    both = chosen_languages(known, tasks, words_in(languages))
    return Study(
        manifest=tasks,
        languages=both,
        rule=Rule(suite=tasks.suite, name=rule.value, limit_s=time_limit),
        guides=read_guides(known, guide or (), both),
    )


def _members(given: list[str] | None) -> list[str]:
    return [member.strip() for each in given or () for member in each.split(",")]


@placed
@with_options(chosen=study_options, models=panel_options)
def tasks(
    *,
    chosen: Group,
    models: Group,
    estimate: EstimateFlag = False,
    toolchains: ToolchainsOption = None,
    sandbox: Annotated[
        SandboxChoice, Option(help="Use none only in a throw-away container.")
    ] = SandboxChoice.ON,
    parallel: ParallelOption = None,
    verbose: Annotated[bool, Option("--verbose", help="List every task.")] = False,
    output: Annotated[
        Path | None, Option(help="A file for the results: JSON, unless it is .md or .html.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Have models write each task in two languages, then build and test the programs."""
    from msgspec.structs import replace

    from steelyard.store.files import writable, writing
    from steelyard.store.home import Home
    from steelyard.store.toolchain_files import read_toolchains
    from steelyard.suites.pairs import asking
    from steelyard.suites.pairs.equipment import Tools
    from steelyard.suites.pairs.tasks.report import study_warnings, tasks_report
    from steelyard.suites.pairs.tasks.study import conducted

    study, panel, home = chosen(), models(), Home()
    if estimate:
        report = asking.estimate(panel, study.survey(), home)
        return show(replace(report, warnings=list(study_warnings(study))), as_json=as_json)
    output = output and output.expanduser()
    if output and (not writable(output) or output.resolve() == study.manifest.path.resolve()):
        raise InputError(f"The results cannot go to {output}. Give another --output.")
    known = read_toolchains(home, study.manifest.path.parent, toolchains or ())
    tools = Tools(study.languages, known.by_name, sandbox.value)
    with (
        progress_bar("Asking and testing") as show_progress,
        open_venue() as venue,
        conducted(study, panel, tools, venue, parallel, show_progress) as results,
    ):
        report = tasks_report(study, results, every_task=verbose)
        if output:
            with writing(output) as file:
                file.write(f"{_rendered(report, output)}\n".encode(errors="backslashreplace"))
    return show(report, as_json=as_json)


def _rendered(report: "Report", file: Path) -> str:
    from steelyard.core.jsonvalues import to_json
    from steelyard.report.html import as_html
    from steelyard.report.markdown import as_markdown

    renderers: dict[str, Callable[..., str]] = {".md": as_markdown, ".html": as_html}
    render = renderers.get(file.suffix.lower())
    return render(report) if render else to_json(report.document)
