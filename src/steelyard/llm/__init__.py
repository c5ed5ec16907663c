"""Asking language models: backends, retries, the reply cache, prices and budgets."""
