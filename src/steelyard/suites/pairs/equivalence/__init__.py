"""Whether the two sides of a pair behave alike, found by running both on the same inputs."""

from steelyard.suites.pairs.equivalence.checking import CheckOptions, check_pairs, known_verdicts

__all__ = ["CheckOptions", "check_pairs", "known_verdicts"]
