"""The modules that are imported for a sample before its clock starts."""

import re

# Any more would add more to every fork than it saves the few samples that import them.
COMMON_MODULES = ("collections", "functools", "heapq", "itertools", "math", "re", "typing")

_SLOW_PACKAGES = re.compile(r"\b(numpy|scipy|sympy|pandas)\b(?:(?:\.| import )(\w{1,40}))?")
_MOST_EARLY_IMPORTS = 40


def early_imports(source: str) -> list[str]:
    found = sorted(set(_SLOW_PACKAGES.findall(source)))[:_MOST_EARLY_IMPORTS]
    imports = sorted({package for package, _ in found})
    imports += [f"{package}.{member}" for package, member in found if member]
    if "multiprocessing" in source:
        imports.append("multiprocessing")
    if "random" in source:
        imports += ["random", "numpy.random"] if "numpy" in imports else ["random"]
    return imports
