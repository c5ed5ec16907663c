"""What a running script has changed in the user's modules, which importing them would not repeat.

`model.fit(data)`, `configure(5)` and `settings.LIMIT = 3` all change what a candidate does. The
variables that they touch are published with their present values.
"""

import ast
import sys
from types import FunctionType, ModuleType
from typing import Any

from steelyard.core.errors import InputError
from steelyard.engine import notebook
from steelyard.engine.literals import Literals, Unwritable
from steelyard.engine.slicing import changed_names, receivers
from steelyard.engine.sources import Source


def as_changed(sources: dict[str, Source]) -> dict[str, Source]:
    """Each with an assignment added for every variable that the script may have changed."""
    script = vars(sys.modules["__main__"])
    modules = {name: sys.modules[name] for name in sources.keys() & sys.modules.keys()}
    if not modules:
        return sources
    statements = list(notebook.code_run(script))
    called = [
        _resolved(node.func, script)
        for statement in statements
        for node in ast.walk(statement)
        if isinstance(node, ast.Call)
    ]
    touched = {id(_resolved(node, script)) for each in statements for node in receivers(each)}
    assigned = list(notebook.changed_attributes(script))
    changed = dict(sources)
    for name, module in modules.items():
        variables = {key: value for key, value in vars(module).items() if _is_variable(key, value)}
        names = {
            key for key, value in variables.items() if id(value) in touched and value is not None
        }
        tree = sources[name].parse()
        for function in called:
            if isinstance(function, FunctionType) and function.__globals__ is vars(module):
                call = ast.Expr(ast.Call(ast.Name(function.__name__, ast.Load()), [], []))
                names |= changed_names(call, tree.body) & variables.keys()
        names.update(attribute for owner, attribute in assigned if owner is module)
        lines = "".join(f"\n{_assignment(sources[name], module, key)}" for key in sorted(names))
        changed[name] = sources[name]._replace(text=sources[name].text + lines)
    return changed


def _resolved(node: ast.expr, namespace: dict[str, Any]) -> Any:
    """What `name` or `module.name` stands for, without running anything."""
    if isinstance(node, ast.Attribute):
        owner = _resolved(node.value, namespace)
        return vars(owner).get(node.attr) if isinstance(owner, ModuleType) else None
    return namespace.get(node.id) if isinstance(node, ast.Name) else None


def _is_variable(name: str, value: Any) -> bool:
    ours = type(value).__module__.startswith("steelyard.")
    return not (
        name.startswith("__") or ours or isinstance(value, ModuleType | FunctionType | type)
    )


def _assignment(source: Source, module: ModuleType, name: str) -> str:
    try:
        return f"{name} = {Literals(source=source.text).expression(vars(module)[name])}\n"
    except (Unwritable, RecursionError):
        raise InputError(
            f"This script changes {source.module}.{name}, whose value cannot be published. "
            f"Make that change in {source.origin}, or in a `setup`."
        ) from None
