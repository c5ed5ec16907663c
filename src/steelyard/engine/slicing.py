"""Which top-level statements of a module a function depends on, going by names."""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from steelyard.core.names import names_in

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
SCOPES = (*FUNCTIONS, ast.ClassDef)

_READING_METHODS = frozenset(
    {"get", "items", "keys", "values", "copy", "split", "strip", "lower", "join", "format"}
)
_DEFINITIONS = (*SCOPES, ast.Assign, ast.AnnAssign, ast.Import, ast.ImportFrom)


def statements_of(module: ast.Module) -> Iterator[ast.stmt]:
    """What runs on import, with one statement for each imported name."""
    for statement in module.body:
        if isinstance(statement, ast.Import):
            yield from (ast.Import([alias]) for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            for alias in _spelled_out(statement):
                yield ast.ImportFrom(statement.module, [alias], statement.level)
        elif isinstance(statement, ast.If) and is_main_guard(statement.test):
            yield from statement.orelse
        elif not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)):
            yield statement


def _spelled_out(statement: ast.ImportFrom) -> list[ast.alias]:
    """A star stands for a module's names, where that module is at hand to say which."""
    module = None if statement.level else sys.modules.get(statement.module or "")
    if statement.names[0].name != "*" or module is None:
        return statement.names
    public = (name for name in vars(module) if not name.startswith("_"))
    return [ast.alias(name) for name in getattr(module, "__all__", public)]


def reached(statements: list[ast.stmt], names: Iterable[str]) -> list[ast.stmt]:
    """The definitions that `names` reach, and every statement that is not a mere definition."""
    bound = [bound_names(statement) for statement in statements]
    used = [used_names(statement) for statement in statements]
    uses_of = {name: uses for names, uses in zip(bound, used, strict=True) for name in names}
    variables = {
        name
        for statement, names in zip(statements, bound, strict=True)
        if isinstance(statement, ast.Assign | ast.AnnAssign)
        for name in names
    }
    triggers = [
        names
        | _registries(statement, uses_of, variables)
        | (
            set()
            if isinstance(statement, SCOPES)
            else changed_names(statement, statements) & variables
        )
        for statement, names in zip(statements, bound, strict=True)
    ]
    wanted, kept = set(names), set[int]()
    while found := [
        number
        for number, statement in enumerate(statements)
        if number not in kept
        and (not _is_definition(statement, bound[number]) or triggers[number] & wanted)
    ]:
        kept.update(found)
        wanted.update(*(used[number] for number in found))
    return [statements[number] for number in sorted(kept)]


def called_names(node: ast.AST) -> set[str]:
    """What it calls, as written: `load` or `json.load`."""
    return {ast.unparse(each.func) for each in ast.walk(node) if isinstance(each, ast.Call)}


def callees(nodes: Iterable[ast.AST]) -> set[str]:
    """What they call, by the last part of its name."""
    return {called.rpartition(".")[2] for node in nodes for called in called_names(node)}


def receivers(node: ast.AST) -> Iterator[ast.expr]:
    """What it may change in place: `a` in `a.fit()`, `a[key] = ...` and `a.field = ...`."""
    for each in ast.walk(node):
        target: ast.AST | None = None
        if isinstance(each, ast.Call) and isinstance(each.func, ast.Attribute):
            target = None if each.func.attr in _READING_METHODS else each.func
        elif isinstance(getattr(each, "ctx", None), ast.Store):
            target = each
        while isinstance(target, ast.Attribute | ast.Subscript):
            yield (target := target.value)


def with_callees(nodes: Iterable[ast.stmt], module: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """Each node, and the module's functions and classes that it calls, directly or not."""
    definitions = {each.name: each for each in module if isinstance(each, SCOPES)}
    waiting = list(nodes)
    while waiting:
        yield (node := waiting.pop())
        waiting += map(definitions.pop, sorted(names_in([node]).calls & definitions.keys()))


def changed_names(node: ast.stmt, module: Sequence[ast.stmt]) -> set[str]:
    """The module's names that running it may change, also through the module's functions."""
    changed: set[str] = set()
    for running in with_callees([node], module if names_in([node]).calls else ()):
        if in_place := {each.id for each in receivers(running) if isinstance(each, ast.Name)}:
            changed |= in_place & used_names(running)
        changed |= declared_global(running)
    return changed


def declared_global(node: ast.AST) -> set[str]:
    return {name for each in ast.walk(node) if isinstance(each, ast.Global) for name in each.names}


def canonical(statements: list[ast.stmt]) -> list[str]:
    """Their text without comments or layout, and without their order where it cannot matter."""
    texts = list(map(ast.unparse, statements))
    distinct = dict(zip(texts, statements, strict=True))
    names = [name for statement in distinct.values() for name in bound_names(statement)]
    plain = all(_is_definition(statement, bound_names(statement)) for statement in statements)
    return sorted(distinct) if plain and len(names) == len(set(names)) else texts


def bound_names(statement: ast.stmt) -> set[str]:
    """The names that it binds. Assigning to `table[key]` or `thing.field` counts for the root."""
    if isinstance(statement, SCOPES):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name.partition(".")[0] for alias in statement.names}
    targets: list[ast.expr] = getattr(statement, "targets", [])
    if isinstance(statement, ast.AnnAssign):
        targets = [statement.target]
    return {name for target in targets for name in _roots(target)}


def binders_in(statements: Iterable[ast.stmt]) -> defaultdict[str, list[ast.stmt]]:
    """For each name, those that may bind it or assign into it."""
    found = defaultdict(list)
    for statement in statements:
        is_a_scope = isinstance(statement, SCOPES)
        for name in bound_names(statement) | (set() if is_a_scope else stored_names(statement)):
            found[name].append(statement)
    return found


def used_names(node: ast.AST) -> set[str]:
    """The module's names that it may read. A function's own variables are not among them."""
    return names_in([node]).reads


def stored_names(node: ast.AST) -> set[str]:
    """The module's names that it may bind, in its inner blocks too."""
    return names_in([node]).binds


def _roots(target: ast.expr) -> Iterator[str]:
    if isinstance(target, ast.Name):
        yield target.id
    elif isinstance(target, ast.Attribute | ast.Subscript | ast.Starred):
        yield from _roots(target.value)
    elif isinstance(target, ast.Tuple | ast.List):
        for element in target.elts:
            yield from _roots(element)


def _is_definition(statement: ast.stmt, bound: set[str]) -> bool:
    if isinstance(statement, ast.Assign) and any(
        isinstance(target, ast.Attribute) for target in statement.targets
    ):
        return False  # it may change another module, as in `math.pi = 3`
    return isinstance(statement, _DEFINITIONS) and "*" not in bound


def _registries(statement: ast.stmt, uses_of: dict[str, set[str]], variables: set[str]) -> set[str]:
    """What a decorator may enter this definition in, as `@RULES.add` and `@score.register` do."""
    found: set[str] = set()
    for decorator in getattr(statement, "decorator_list", ()):
        called = decorator.func if isinstance(decorator, ast.Call) else decorator
        for root in _roots(called):
            found |= {root, *uses_of.get(root, ())} & variables
            if isinstance(called, ast.Attribute) and uses_of.get(root):
                found.add(root)
    return found


def is_main_guard(test: ast.expr) -> bool:
    return ast.unparse(test) in ("__name__ == '__main__'", "'__main__' == __name__")
