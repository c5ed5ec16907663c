"""Grows a task set's tests by mutation, and reduces a suite to the tests that matter."""
