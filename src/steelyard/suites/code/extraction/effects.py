"""The names that a statement changes, itself or through the reply's functions."""

from steelyard.suites.code.extraction.pieces import Piece

# Far above any real set-up. Without bounds, many calls of a large function take quadratic time.
_MOST_FUNCTIONS = 16
_MOST_NAMES = 32


class Effects:
    def __init__(self, pieces: list[Piece]) -> None:
        functions = {piece.defines: piece.names for piece in pieces if piece.defines}
        self._calls = {
            name: sorted(call for call in names.calls if call in functions)[:_MOST_FUNCTIONS]
            for name, names in functions.items()
        }
        self._changes = {
            name: sorted(names.changes)[:_MOST_NAMES] for name, names in functions.items()
        }

    def changed_by(self, directly: set[str], calls: set[str]) -> set[str]:
        changes = set(directly)
        reached: set[str] = set()
        waiting = sorted(calls)
        while waiting and len(reached) < _MOST_FUNCTIONS:
            name = waiting.pop()
            if name in self._calls and name not in reached:
                reached.add(name)
                changes.update(self._changes[name])
                waiting += self._calls[name]
        return changes
