"""Which deaths may not be a process's own fault."""

import signal

SENT_BY_OTHERS = (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGHUP, -signal.SIGINT)
"""The exit codes of a process that a person, a supervisor or a lack of memory may have ended."""
