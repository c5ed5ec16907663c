"""Finds the program in a model's reply, without running any of it."""

from steelyard.suites.code.extraction.programs import extract, program_of, without_examples
from steelyard.suites.code.extraction.syntax import compile_error

__all__ = ["compile_error", "extract", "program_of", "without_examples"]
