"""The comprehension study: a model answers the same questions about each side of a pair."""
