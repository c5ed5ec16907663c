"""Child processes: the sandbox, the fork server, and their limits."""
