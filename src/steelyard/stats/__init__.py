"""Intervals and estimators. Pure functions."""
