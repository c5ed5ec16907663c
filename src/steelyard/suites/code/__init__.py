"""Judges programs against programming tasks in the format of EvalPlus."""
