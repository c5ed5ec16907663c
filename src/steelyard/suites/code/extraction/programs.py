"""From a sample's text to the program that is judged."""

from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from steelyard.llm.framing import spoken_part
from steelyard.suites.code.extraction.bodies import with_headers
from steelyard.suites.code.extraction.choosing import final_answer, is_renamed_rewrite, is_stub
from steelyard.suites.code.extraction.evidence import is_chat
from steelyard.suites.code.extraction.examples import is_main_guard
from steelyard.suites.code.extraction.needs import PROMPT_BLOCK, needed_pieces
from steelyard.suites.code.extraction.pieces import Piece, pieces_of, statements_of
from steelyard.suites.code.extraction.remarks import is_aside, is_counterexample
from steelyard.suites.code.extraction.syntax import compile_error

if TYPE_CHECKING:
    from steelyard.suites.code.tasks import TaskHead


def extract(
    reply: str, entry_point: str, prompt: str = "", *, continues_prompt: bool = False
) -> str:
    """The reply's final answer with all that it needs, or the reply itself if there is none.

    With `continues_prompt`, the reply may go on from the prompt's last character.
    """
    return _recovered(reply, entry_point, prompt, continues_prompt) or reply


def program_of(
    text: str, task: "TaskHead", *, continues_prompt: bool, sanitize: bool | None
) -> tuple[str, bool]:
    """The program to judge, and whether it was extracted.

    With `sanitize` None, only a chat reply that does not compile as given is extracted.
    """
    given = task.prompt + text if continues_prompt else text
    if sanitize is None:
        sanitize = is_chat(text) and compile_error(given) is not None
    if sanitize and (program := _recovered(text, task.entry_point, task.prompt, continues_prompt)):
        return program, True
    return given, False


def without_examples(program: str, entry_point: str) -> str:
    """A whole program, less what it runs on loading that its entry point can spare."""
    pieces = statements_of(program)
    binders = [p for p in pieces if entry_point in p.names.binds and not is_main_guard(p)]
    if not binders:
        return program
    answer = next((p for p in reversed(binders) if p.defines == entry_point), binders[0])
    needed = needed_pieces(answer, [piece for piece in pieces if piece is not answer], entry_point)
    spared = [p for p in set(pieces).difference(needed) if not (p.defines or p.is_import)]
    # Without `f = quicker`, another function would be called than the one that was judged.
    used = {entry_point}.union(*(p.names.reads - p.names.reads_on_load for p in needed))
    is_safe = all(used.isdisjoint(p.names.binds) or is_main_guard(p) for p in spared)
    return _joined(needed) if spared and is_safe else program


def _recovered(reply: str, entry_point: str, prompt: str, continues_prompt: bool) -> str | None:
    text = spoken_part(reply)
    supplied = _prompt_pieces(prompt)
    header = next((piece for piece in reversed(supplied) if piece.defines == entry_point), None)
    if continues_prompt and header and _stops_mid_line(prompt) and not text.startswith("`"):
        text = prompt[header.start :] + text
    pieces = list(pieces_of(text))
    if header:
        pieces = list(with_headers(pieces, text, header))
    answer = final_answer(pieces, text, entry_point)
    if answer is None or not answer.nodes or is_stub(answer):
        return None
    defined = {piece.defines for piece in pieces if piece.block <= answer.block}
    # A block that shows another version of the entry point corrects nothing in the answer.
    passed_over = {
        piece.block
        for piece in pieces
        if piece.block > answer.block
        and piece.defines
        and (
            piece.defines == entry_point
            or is_counterexample(piece, text)
            or (piece.defines in defined and is_aside(piece, answer, text))
        )
    }
    others = [piece for piece in pieces if piece is not answer and piece.block not in passed_over]
    needed = needed_pieces(answer, [*supplied, *others], entry_point)
    reached = {piece.block for piece in needed}
    unreached = (p for p in others if p.block > answer.block and p.block not in reached)
    if any(p.defines and is_renamed_rewrite(p, answer, text) for p in unreached):
        return None
    return _joined(needed) if all(piece.nodes for piece in needed) else None


@lru_cache(maxsize=1024)
def _prompt_pieces(prompt: str) -> list[Piece]:
    return [replace(piece, block=PROMPT_BLOCK) for piece in pieces_of(prompt)]


def _stops_mid_line(prompt: str) -> bool:
    return not prompt.endswith(("\n", '"""', "'''", ":"))


def _joined(pieces: list[Piece]) -> str:
    parts: list[str] = []
    for before, piece in zip([None, *pieces], pieces, strict=False):
        if before:
            parts.append("\n\n\n" if before.defines or piece.defines else "\n")
        parts.append(piece.source)
    return "".join(parts) + "\n"
