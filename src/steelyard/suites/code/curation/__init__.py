"""Differential Performance Evaluation: builds a dataset that `code perf` scores against."""
