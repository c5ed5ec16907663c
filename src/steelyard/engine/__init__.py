"""Runs evaluations: publishes, plans trials, schedules them on workers, caches and resumes."""
