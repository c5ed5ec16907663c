"""The part of loading a program that computes nothing for its call to use."""

import ast
import warnings
from contextlib import suppress
from types import CodeType
from typing import Any

from steelyard.suites.code.efficiency.workbench import Program
from steelyard.suites.code.harness import FILENAME
from steelyard.suites.code.shape import drop_docstrings

_IMPORTS = (ast.Import, ast.ImportFrom)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
_MAKERS_OF_TYPES = frozenset({"NamedTuple", "NewType", "ParamSpec", "TypeVar", "namedtuple"})
_PARTS_OF_A_TYPE = (
    *(ast.Name, ast.Attribute, ast.Subscript, ast.Constant, ast.Tuple, ast.List),
    *(ast.BinOp, ast.BitOr, ast.UnaryOp, ast.USub, ast.expr_context),
)


def declarations_of(program: Program, entry_point: str) -> CodeType:
    """Its imports, constants, functions and classes, less any expression that could do work."""
    # A tree cannot be compiled as deep as a text can.
    with warnings.catch_warnings(action="ignore"), suppress(RecursionError):
        tree = ast.parse(program.source)
        if program.self_contained:
            drop_docstrings(tree)
        declarations = _Declarations(tree)
        kept = declarations.among(tree.body)
        if declarations.left_out:
            # What is left may lack a name that it uses, or the entry point.
            tree.body = [*map(_optional, kept), *ast.parse(f"{entry_point} = None").body]
            return compile(tree, FILENAME, "exec", dont_inherit=True, optimize=0)
    return program.code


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
                node.body = self.among(node.body) or [ast.copy_location(ast.Pass(), node)]
        return kept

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
            return isinstance(node.value, ast.Constant)
        return isinstance(node, (*_IMPORTS, *_DEFINITIONS))

    def _is_inert(self, node: ast.AST) -> bool:
        """As `Dict[str, Node]` is. To look inside an object of the program's own may run code."""
        parts = list(ast.walk(node))
        opened = (part.value for part in parts if isinstance(part, ast.Attribute | ast.Subscript))
        return all(isinstance(part, _PARTS_OF_A_TYPE) for part in parts) and not any(
            map(self._is_own, opened)
        )

    def _is_definition(self, node: ast.AST) -> bool:
        """Of a function or a type, by an expression."""
        match node:
            case ast.Lambda(args=ast.arguments(defaults=[], kwonlyargs=[])):
                return True
            case ast.Call(func=ast.Name(id=maker) | ast.Attribute(attr=maker)):
                return maker in _MAKERS_OF_TYPES and self._is_foreign(node)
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
