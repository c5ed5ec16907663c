"""Gathers what the final answer needs from the rest of the reply and from the prompt."""

import ast
import builtins
import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import groupby

from steelyard.suites.code.extraction.choosing import is_quoted_from, is_stub
from steelyard.suites.code.extraction.effects import Effects
from steelyard.suites.code.extraction.examples import examples_among, is_main_guard
from steelyard.suites.code.extraction.pieces import Piece

PROMPT_BLOCK = -1

_BUILTINS = frozenset(vars(builtins))
_LIBRARIES = frozenset({*sys.stdlib_module_names, "numpy", "scipy", "sympy"})
_COMPUTED_LOOKUPS = frozenset({"eval", "exec", "globals"})
_OPEN_ASSIGNMENT = re.compile(r"(\w++) = [\w.]*+[(\[{]")
_SETTING = re.compile(
    r"\b(?:set_?(?:recursion|int_max|context|err|locale|rlimit)\w*|seed|gc\.(?!collect)\w+)\("
)


def needed_pieces(answer: Piece, others: list[Piece], entry_point: str) -> list[Piece]:
    """The answer and what it reaches, in an order in which they can run."""
    supply = _Supply(answer, others, entry_point)
    kept: set[Piece] = set()
    seen: set[str] = set()
    waiting = [answer, *supply.unconditional()]
    while waiting:
        piece = waiting.pop()
        if piece in kept:
            continue
        kept.add(piece)
        wanted = piece.names.reads | ({entry_point} if piece is answer else set())
        for name in wanted - seen:
            seen.add(name)
            waiting += supply.providers(name)
    return _ordered(kept, answer)


class _Supply:
    def __init__(self, answer: Piece, others: list[Piece], entry_point: str) -> None:
        self._answer, self._entry_point = answer, entry_point
        self._pieces = [p for p in others if (p.nodes or p.defines) and not is_main_guard(p)]
        self._examples = examples_among(self._pieces, answer, entry_point)
        self._binders: dict[str, list[Piece]] = defaultdict(list)
        self._changers: dict[str, list[Piece]] = defaultdict(list)
        for piece in self._pieces:
            for name in [piece.defines] if piece.defines else piece.names.binds:
                self._binders[name].append(piece)
        self._broken = {
            match[1]: piece
            for piece in others
            if piece.block == answer.block and not piece.nodes
            if (match := _OPEN_ASSIGNMENT.match(piece.source))
        }
        self._imported = {n for p in self._pieces if p.is_import for n in p.names.binds}
        self._index_changes()

    def unconditional(self) -> Iterable[Piece]:
        """What works without being named: star imports, and settings of the interpreter."""
        drafts = {p.block for p in self._binders[self._entry_point] if p.defines}
        drafts -= {self._answer.block, PROMPT_BLOCK}
        for piece in self._pieces:
            if piece.is_import and isinstance(node := piece.nodes[0], ast.ImportFrom):
                is_known = (node.module or "").partition(".")[0] in _LIBRARIES
                is_star = "*" in piece.names.binds and is_known
                if node.module == "__future__" or (is_star and piece.block <= self._answer.block):
                    yield piece
            elif self._is_set_up(piece) and piece.block not in drafts:
                sets_attribute = isinstance(piece.nodes[0], ast.Assign) and bool(
                    piece.names.changes & self._imported and "sys.std" not in piece.source
                )
                if sets_attribute or _SETTING.search(piece.source):
                    yield piece

    def providers(self, name: str) -> list[Piece]:
        if name in _COMPUTED_LOOKUPS:
            return [p for p in self._pieces if self._is_reachable_by_computed_name(p)]
        if name == self._entry_point:
            return self._entry_point_set_up()
        binders = self._chosen_binders(name)
        if not binders or all(piece.is_import for piece in binders):
            return binders
        last_block = max(self._answer.block, binders[-1].block)
        changers = self._changers[name]
        return binders + [
            piece
            for piece in changers
            if binders[0].block <= piece.block <= last_block and piece.defines != self._entry_point
        ]

    def _chosen_binders(self, name: str) -> list[Piece]:
        answer, every = self._answer, self._binders[name]
        if name in _BUILTINS:  # an example's `list = [1]` or `max = 3` is not for the answer
            every = [
                p
                for p in every
                if p.defines or p.is_import or (p.block == answer.block and p.start < answer.start)
            ]
        usable = [p for p in every if p not in self._examples and not is_stub(p)]
        corrected = [p for p in usable if p.defines and p.block > answer.block]
        if corrected and _corrects(corrected[-1], usable[0]):
            return corrected[-1:]
        blocks = {block: list(group) for block, group in groupby(usable, lambda p: p.block)}
        if answer.block not in blocks and name in self._broken:
            return [self._broken[name]]  # and not a draft's value
        if not blocks:
            return every[:1]
        nearest = max((block for block in blocks if block <= answer.block), default=min(blocks))
        # `import os.path` and `import os` bind one name, and neither replaces the other.
        submodules = [p for p in usable if p.block < nearest and f"import {name}." in p.source]
        return [p for p in submodules if p.is_import] + blocks[nearest]

    def _entry_point_set_up(self) -> list[Piece]:
        """Such as `f = cache(f)`, `f.table = {}` and `@f.register`."""
        name, answer = self._entry_point, self._answer
        wrappers = [p for p in self._binders[name] if name in p.names.reads_on_load]
        changers = [p for p in self._changers[name] if p.defines or self._may_alter_entry_point(p)]
        return [
            piece
            for piece in (*wrappers, *changers)
            if (piece.block, piece.start > answer.start) == (answer.block, True)
            and piece not in self._examples
            and piece.defines != name
        ]

    def _may_alter_entry_point(self, piece: Piece) -> bool:
        """To hand a function over, as `check(f)` does, alters it only if an attribute is set."""
        name, calls = self._entry_point, piece.names.calls
        if name in calls:
            return False
        is_handed_over = re.search(rf"[(,]\s*+{re.escape(name)}\s*+[,)]", piece.source)
        return not is_handed_over or _sets_attribute(piece) or not calls.isdisjoint(self._setters)

    @cached_property
    def _setters(self) -> set[str]:
        return {p.defines for p in self._pieces if p.defines and _sets_attribute(p)}

    def _index_changes(self) -> None:
        effects = Effects(self._pieces)
        for piece in self._pieces:
            if self._is_set_up(piece):
                for name in effects.changed_by(piece.names.changes, piece.names.calls):
                    self._changers[name].append(piece)
                    # Made by a function, through `global`.
                    if not self._binders[name] and name != self._entry_point:
                        self._binders[name].append(piece)
            elif piece.defines and piece.source.startswith("@") and piece not in self._examples:
                # A decorator may register the function, as `@show.register` does.
                decorators = piece.names.reads_on_load
                owners = {name for name in decorators if f"@{name}." in piece.source[:200]}
                for name in effects.changed_by(owners, decorators):
                    self._changers[name].append(piece)

    def _is_set_up(self, piece: Piece) -> bool:
        return not (piece.defines or piece.is_import or piece in self._examples)

    def _is_reachable_by_computed_name(self, piece: Piece) -> bool:
        if piece.block not in (self._answer.block, PROMPT_BLOCK) or piece in self._examples:
            return False
        return bool(piece.names.binds) and self._entry_point not in piece.names.binds


def _sets_attribute(piece: Piece) -> bool:
    nodes = (node for statement in piece.nodes for node in ast.walk(statement))
    return "setattr" in piece.names.calls or any(
        isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) for node in nodes
    )


def _corrects(later: Piece, first: Piece) -> bool:
    if later is not first and later.nodes and is_quoted_from(later, first):
        return False
    return bool(later.nodes) or "\n" in later.source


def _ordered(kept: set[Piece], answer: Piece) -> list[Piece]:
    """As in the reply, but what a later block supplies may have to come before the answer's."""
    early = {name for p in kept if p.block <= answer.block for name in p.names.reads_on_load}

    def place(piece: Piece) -> tuple[float, int, int]:
        rank: float = piece.block
        if piece.source.startswith("from __future__"):
            rank = PROMPT_BLOCK - 1
        elif piece.block > answer.block:
            if piece.is_import:
                rank = PROMPT_BLOCK
            elif piece.names.binds & early or not piece.names.reads_on_load - _BUILTINS:
                rank = answer.block - 0.5
        return rank, piece.block, piece.start

    return sorted(kept, key=place)
