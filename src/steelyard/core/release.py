"""This release's version."""

VERSION = "0.1.0"
