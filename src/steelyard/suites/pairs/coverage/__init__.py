"""The share of a program's external calls whose effects a manifest declares."""
