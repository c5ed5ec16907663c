"""The part of loading a program that computes nothing for its call to use."""

import ast
import warnings
from contextlib import suppress
from itertools import takewhile
from types import CodeType
from typing import Any

from steelyard.suites.code.efficiency.workbench import Program
from steelyard.suites.code.harness import FILENAME
from steelyard.suites.code.shape import drop_docstrings

_IMPORTS = (ast.Import, ast.ImportFrom)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
_MAKERS_OF_RECORDS = frozenset({"NamedTuple", "dataclass", "namedtuple"})
_DECLARING = _MAKERS_OF_RECORDS | {"NewType", "ParamSpec", "TypeVar", "field", "seed"}
_CALLING_NOTHING = _DECLARING | {
    *("Exception", "cache", "classmethod", "dict", "float", "list", "lru_cache", "object"),
    *("property", "range", "set", "setrecursionlimit", "staticmethod", "total_ordering"),
}
_PARTS_OF_A_TYPE = (
    *(ast.Name, ast.Attribute, ast.Subscript, ast.Constant, ast.Tuple, ast.List),
    *(ast.BinOp, ast.BitOr, ast.UnaryOp, ast.USub, ast.expr_context),
)


def declarations_of(program: Program, entry_point: str) -> CodeType:
    """Its imports, constants, functions and classes, less any expression that could do work."""
    # A tree cannot be compiled as deep as a text can.
    with warnings.catch_warnings(action="ignore"), suppress(RecursionError):
        tree = _tree_of(program)
        declarations = _Declarations(tree)
        kept = declarations.among(tree.body)
        if declarations.left_out:
            return _compiled(kept, entry_point)
    return program.code


def records_of(program: Program, entry_point: str) -> CodeType | None:
    """If it makes a dataclass or a named tuple: its declarations until code of its own may run.

    That code could do work, or make a library cheaper than it is when these are measured alone.
    """
    if any(maker in program.source for maker in _MAKERS_OF_RECORDS):
        with warnings.catch_warnings(action="ignore"), suppress(RecursionError):
            tree = _tree_of(program)
            declarations = _Declarations(tree)
            leading = list(takewhile(declarations.runs_nothing_own, tree.body))
            return _compiled(declarations.among(leading), entry_point)
    return None


def _tree_of(program: Program) -> ast.Module:
    tree = ast.parse(program.source)
    if program.self_contained:
        drop_docstrings(tree)
    return tree


def _compiled(kept: list[ast.stmt], entry_point: str) -> CodeType:
    """What is kept may lack a name that it uses, or the entry point."""
    tree = ast.Module([*map(_optional, kept), *ast.parse(f"{entry_point} = None").body], [])
    return compile(tree, FILENAME, "exec", dont_inherit=True, optimize=0)


class _Declarations:
    def __init__(self, tree: ast.Module) -> None:
        self.left_out = False
        self._own = {name for statement in tree.body for name in _bound_by(statement)}

    def among(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        kept = self._only(statements, self._is_declaration)
        for node in kept:
            if isinstance(node, _DEFINITIONS):
                node.decorator_list = self._only(node.decorator_list, self._is_foreign)
            if isinstance(node, ast.Assign | ast.AnnAssign):
                node.value = self._inert_or_none(node.value)
            elif isinstance(node, _FUNCTIONS):
                self._clear_signature(node)
            elif isinstance(node, ast.ClassDef):
                node.bases = self._only(node.bases, self._is_foreign)
                node.keywords = self._only(node.keywords, lambda it: self._is_foreign(it.value))
                self._clear_body(node)
            elif isinstance(node, ast.Try):
                node.orelse, node.finalbody = self.among(node.orelse), self.among(node.finalbody)
                self._clear_body(node)
                for handler in node.handlers:
                    handler.type = self._inert_or_none(handler.type)
                    self._clear_body(handler)
        return kept

    def runs_nothing_own(self, statement: ast.stmt) -> bool:
        """Nor does it alter an object, such as a library."""
        waiting: list[ast.AST] = [statement]
        while waiting:
            run: list[ast.AST] = []
            match node := waiting.pop():
                case ast.Attribute() | ast.Subscript():
                    if not isinstance(node.ctx, ast.Load) or self._is_own(node.value):
                        return False
                case ast.AugAssign():
                    return False
                case ast.alias() if node.asname in _CALLING_NOTHING:
                    return False
                case ast.Call():
                    run = [node]
                case ast.ClassDef():
                    run = [*node.decorator_list, *node.bases, *node.keywords]
                case ast.FunctionDef() | ast.AsyncFunctionDef():
                    run = [*node.decorator_list]
            if not all(self._library_name(each) in _CALLING_NOTHING for each in run):
                return False
            unrun = set(node.body) if isinstance(node, _FUNCTIONS) else set()
            waiting += (child for child in ast.iter_child_nodes(node) if child not in unrun)
        return True

    def _library_name(self, node: ast.AST) -> str | None:
        """Of what it names or calls."""
        match named := node.func if isinstance(node, ast.Call) else node:
            case ast.Name(id=name) | ast.Attribute(attr=name) if self._is_foreign(named):
                return name
        return None

    def _clear_body(self, node: ast.ClassDef | ast.Try | ast.ExceptHandler) -> None:
        node.body = self.among(node.body) or [ast.copy_location(ast.Pass(), node)]

    def _clear_signature(self, function: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        signature = function.args
        signature.defaults = list(map(self._inert_or_none, signature.defaults))
        signature.kw_defaults = list(map(self._inert_or_none, signature.kw_defaults))
        for parameter in ast.iter_child_nodes(signature):
            if isinstance(parameter, ast.arg):
                parameter.annotation = self._inert_or_none(parameter.annotation)
        function.returns = self._inert_or_none(function.returns)

    def _only(self, nodes: list[Any], is_kept: Any) -> list[Any]:
        kept = list(filter(is_kept, nodes))
        self.left_out |= len(kept) < len(nodes)
        return kept

    def _inert_or_none(self, node: Any) -> Any:
        if node is None or self._is_inert(node) or self._is_definition(node):
            return node
        self.left_out = True
        return ast.copy_location(ast.Constant(None), node)

    def _is_declaration(self, node: ast.stmt) -> bool:
        if isinstance(node, ast.Assign):
            return all(isinstance(target, ast.Name) for target in node.targets)
        if isinstance(node, ast.AnnAssign):
            return isinstance(node.target, ast.Name) and self._is_inert(node.annotation)
        if isinstance(node, ast.Expr):
            return isinstance(node.value, ast.Constant) or self._is_definition(node.value)
        if isinstance(node, ast.Try):
            return bool(node.handlers) and isinstance(node.body[0], _IMPORTS)
        return isinstance(node, (*_IMPORTS, *_DEFINITIONS))

    def _is_inert(self, node: ast.AST) -> bool:
        """As `Dict[str, Node]` is. To look inside an object of the program's own may run code."""
        parts = list(ast.walk(node))
        opened = (part.value for part in parts if isinstance(part, ast.Attribute | ast.Subscript))
        return all(isinstance(part, _PARTS_OF_A_TYPE) for part in parts) and not any(
            map(self._is_own, opened)
        )

    def _is_definition(self, node: ast.AST) -> bool:
        """Of a function, a type, a field or a seed, by an expression."""
        match node:
            case ast.Lambda(args=ast.arguments(defaults=[], kwonlyargs=[])):
                return True
            case ast.Call():
                return self._library_name(node) in _DECLARING and self._is_foreign(node)
        return False

    def _is_foreign(self, node: ast.AST) -> bool:
        """Of a decorator or a base, which is run. `lru_cache(maxsize=None)` is a library's."""
        parts = [node]
        if isinstance(node, ast.Call):
            parts = [node.func, *node.args, *(keyword.value for keyword in node.keywords)]
        return all(map(self._is_inert, parts)) and not any(map(self._is_own, ast.walk(node)))

    def _is_own(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and node.id in self._own


def _bound_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, _DEFINITIONS):
        return [statement.name]
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def _optional(statement: ast.stmt) -> Any:
    if isinstance(statement, (*_IMPORTS, ast.Expr)):  # only a docstring may precede `__future__`
        return statement
    guard: Any = ast.parse("try: pass\nexcept Exception: pass").body[0]
    guard.body = [statement]
    return guard
