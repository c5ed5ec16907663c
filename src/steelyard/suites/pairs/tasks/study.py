"""Asks, builds, tests and scores: the work behind `steelyard pairs tasks`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.errors import InputError
from steelyard.core.jsonvalues import from_json
from steelyard.engine.beginning import RunOptions
from steelyard.engine.publish import store_benchmark
from steelyard.engine.venue import Venue
from steelyard.llm.messages import Prompt
from steelyard.llm.replies import Reply
from steelyard.store.documents import read_text
from steelyard.suites.pairs.asking import Panel, Respondent, Survey, evaluated
from steelyard.suites.pairs.language import Language, Languages
from steelyard.suites.pairs.tasks.benchmark import tasks_benchmark
from steelyard.suites.pairs.tasks.errors import errors_of
from steelyard.suites.pairs.tasks.manifest import Manifest
from steelyard.suites.pairs.tasks.prompts import is_neutral, prompt_for
from steelyard.suites.pairs.tasks.replies import code_in
from steelyard.suites.pairs.tasks.rules import Graded, Rule
from steelyard.suites.pairs.tools import ToolChoice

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
    languages = known.two(names or manifest.languages or USUAL_LANGUAGES, manifest.path)
    for language in languages:
        # A faulty profile or a missing grammar must show before a model is paid.
        errors_of(language)
        code_in("f", language, "f")
    return languages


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
        guides[language.name] = read_text(Path(file).expanduser()).strip()
        if not guides[language.name]:
            raise InputError(f"The guide {file} is empty. Fill it, or leave --guide out.")
    return guides


@contextmanager
def conducted(
    study: Study,
    panel: Panel,
    choice: ToolChoice,
    venue: Venue,
    options: RunOptions,
) -> Iterator[list[ModelResult]]:
    """The models' runs are finished only if the block succeeds, so write every result within it."""
    survey = study.survey()
    benchmark = tasks_benchmark(study.manifest, study.languages, survey.prompts, study.rule)
    tools = choice.tools(study.languages, study.manifest.path.parent, venue.home)
    provenance = {
        "tools": tools.required(venue),  # before anything is spent
        "not_neutral": study.not_neutral,
        "not_run": dict.fromkeys(study.manifest.left_out, "not chosen"),
    }
    options = tools.given_to(replace(options, provenance=provenance))
    stored = store_benchmark(benchmark, venue.home.artifacts)
    with evaluated(venue, stored, panel, survey, options) as respondents:
        yield [ModelResult(each, _attempts(venue, each, study)) for each in respondents]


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
