"""Asks, builds, tests and scores: the work behind `steelyard pairs tasks`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from steelyard.core.errors import InputError, UnsupportedError
from steelyard.core.jsonvalues import from_json
from steelyard.core.wording import listed
from steelyard.engine.beginning import RunOptions
from steelyard.engine.publish import store_benchmark
from steelyard.engine.venue import Venue
from steelyard.llm.messages import Prompt
from steelyard.llm.replies import Reply
from steelyard.store.documents import read_text
from steelyard.suites.pairs.asking import Panel, Respondent, Survey, evaluated
from steelyard.suites.pairs.equipment import Tools, versions_of
from steelyard.suites.pairs.language import Language, Languages
from steelyard.suites.pairs.tasks.benchmark import tasks_benchmark
from steelyard.suites.pairs.tasks.errors import errors_of
from steelyard.suites.pairs.tasks.manifest import Manifest
from steelyard.suites.pairs.tasks.prompts import is_neutral, prompt_for
from steelyard.suites.pairs.tasks.replies import code_in
from steelyard.suites.pairs.tasks.rules import Graded, Rule

USUAL_LANGUAGES = ("python", "javascript")


class Study(Struct, frozen=True, kw_only=True):
    manifest: Manifest
    languages: tuple[Language, Language]
    rule: Rule
    guides: Mapping[str, str] = {}
    """By language, a system message that teaches it."""

    @property
    def not_neutral(self) -> list[str]:
        tasks = self.manifest.tasks
        return [str(task.id) for task in tasks if not is_neutral(task, self.languages)]

    def survey(self) -> Survey:
        def answer(_: int, replies: Sequence[Reply]) -> dict[str, Any]:
            return {
                language.name: Written(each.text, each.usage.input_tokens, each.usage.output_tokens)
                for language, each in zip(self.languages, replies, strict=True)
            }

        prompts = [
            [
                Prompt(text=prompt_for(task, each), system=self.guides.get(each.name, ""))
                for each in self.languages
            ]
            for task in self.manifest.tasks
        ]
        return Survey(prompts, answer)


class Written(Struct, frozen=True):
    text: str
    input_tokens: int
    output_tokens: int


class Attempt(Struct, frozen=True):
    reply: Written
    graded: Graded


class ModelResult(Struct, frozen=True):
    respondent: Respondent
    attempts: dict[str, list[list[Attempt]]]
    """By language, task and run."""


def chosen_languages(
    known: Languages, manifest: Manifest, names: Sequence[str]
) -> tuple[Language, Language]:
    names = names or manifest.languages or USUAL_LANGUAGES
    languages = list(map(known.get, names))
    if len(languages) != 2 or languages[0].name == languages[1].name:
        raise InputError(
            f"A study takes two different languages, not {listed(names)}. Give --languages A,B."
        )
    for language in languages:
        # A faulty profile or a missing grammar must show before a model is paid.
        errors_of(language)
        code_in("f", language, "f")
    return languages[0], languages[1]


def read_guides(
    known: Languages, given: Sequence[str], languages: Sequence[Language]
) -> dict[str, str]:
    guides = {}
    for each in given:
        name, equals, file = each.partition("=")
        if not equals or (language := known.find(name)) not in languages:
            choices = " or ".join(language.name for language in languages)
            raise InputError(f"--guide is {each!r}. Give LANGUAGE=FILE, for {choices}.")
        assert language
        guides[language.name] = read_text(Path(file).expanduser())
    return guides


@contextmanager
def conducted(
    study: Study,
    panel: Panel,
    tools: Tools,
    venue: Venue,
    workers: int | None,
    show_progress: Callable[[int, int], None],
) -> Iterator[list[ModelResult]]:
    """The models' runs are finished only if the block succeeds, so write every result within it."""
    survey = study.survey()
    benchmark = tasks_benchmark(study.manifest, study.languages, survey.prompts, study.rule)
    options = RunOptions(
        workers=workers,
        settings=msgspec.to_builtins(tools),
        folders=tools.folders,
        provenance={
            "tools": _versions(tools, venue),
            "not_neutral": study.not_neutral,
            "not_run": dict.fromkeys(study.manifest.left_out, "not chosen"),
        },
        show_progress=show_progress,
    )
    stored = store_benchmark(benchmark, venue.home.artifacts)
    with evaluated(venue, stored, panel, survey, options) as respondents:
        yield [ModelResult(each, _attempts(venue, each, study)) for each in respondents]


def _versions(tools: Tools, venue: Venue) -> dict[str, Any]:
    """Refuses a language that cannot be run here, before anything is spent."""
    versions, worker = venue.on_a_worker(versions_of, tools, tools.folders)
    for language, found in zip(tools.languages, versions, strict=True):
        if isinstance(found, str):
            raise UnsupportedError(
                f"{language.title} cannot be run {f'on {worker}' if worker else 'here'}, so no "
                f"model was asked: {found}. Install its toolchain, or name one with --toolchains."
            )
    return {language.name: found for language, found in zip(tools.languages, versions, strict=True)}


def _attempts(venue: Venue, respondent: Respondent, study: Study) -> dict[str, list[list[Attempt]]]:
    found: dict[str, list[list[Attempt]]] = {
        language.name: [[] for _ in study.manifest.tasks] for language in study.languages
    }
    with closing(venue.trials(respondent.stored)) as trials:
        for trial, answer, score in trials:
            assert score
            replies = msgspec.convert(from_json(answer.value or "{}"), dict[str, Written])
            graded = msgspec.convert(from_json(score.evidence), dict[str, Graded])
            for name, tasks in found.items():
                attempt = Attempt(replies[name], graded[name])
                tasks[trial // respondent.order.samples].append(attempt)
    return found
