"""The reply cache, as one run sees it.

A model that is pinned, by its weights, a snapshot's name or a revision, has its replies kept
for later runs. Any other model's are kept only until the run that asked for them has finished.
"""

import os
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

import msgspec

from steelyard.core.digests import digest_json
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.llm.messages import Prompt
from steelyard.llm.replies import Reply
from steelyard.store import replies, versions
from steelyard.store.database import Database

Reuse = Literal["all", "unfinished", "none"]
"""`unfinished` takes only what an interrupted run with the same choice had received."""

Arrival = tuple[int, int, Reply]
"""With the position of its prompt, and its index among that prompt's samples."""


class ReplyCache:
    """`source` is a digest of the provider, endpoint, model and settings."""

    def __init__(
        self, database: Database, source: str, prompts: Sequence[Prompt], samples: int, pinned: bool
    ) -> None:
        self._database, self._samples, self._pinned = database, samples, pinned
        seen: Counter[Prompt] = Counter()
        self._keys = []
        for prompt in prompts:
            seen[prompt] += 1  # two tasks with one prompt get replies of their own
            self._keys.append(digest_json(source, to_json(prompt), seen[prompt]))
        self.run_key = digest_json(self._keys, samples)

    def look(self, reuse: Reuse) -> None:
        """Find the run to go on with, if any, and the replies that it may use."""
        refresh = reuse != "all"
        with self._database.reading() as connection:
            self._earlier = earlier = replies.unfinished_run(connection, self.run_key)
            if earlier and reuse != "none" and (earlier.refresh or not refresh):
                self.run = earlier
            else:
                run_id = f"{time.time_ns():016x}{os.urandom(4).hex()}"
                self.run = replies.Run(self.run_key, run_id, refresh, 0.0, versions.now())
            held: dict[str, dict[int, str]] = {key: {} for key in self._keys}
            for key, sample, run_id in replies.held(connection, self._keys):
                shared = self._pinned and not self.run.refresh
                if sample < self._samples and (shared or run_id == self.run.id):
                    held[key][sample] = run_id
        self._runs = list(held.values())

    def begin(self) -> None:
        if self.run is not self._earlier:
            with self._database.writing() as connection:
                if self._earlier and not self._pinned:
                    replies.delete(connection, self._keys, self._earlier.id)
                replies.begin_run(connection, self.run)

    def missing(self) -> list[list[int]]:
        """The indexes of the samples that each prompt lacks."""
        return [[n for n in range(self._samples) if n not in runs] for runs in self._runs]

    def resumed(self) -> int:
        """How many replies this run holds from its earlier attempts."""
        return sum(list(runs.values()).count(self.run.id) for runs in self._runs)

    def digest(self) -> str:
        """Stands for the replies, before those that are missing have come."""
        samples = range(self._samples)
        origins = [[runs.get(n, self.run.id) for n in samples] for runs in self._runs]
        return digest_json(self.run_key, origins)

    def get(self, position: int) -> dict[int, Reply]:
        """A prompt's replies, in the order of their indexes."""
        if not (runs := sorted(self._runs[position].copy().items())):
            return {}
        with self._database.reading() as connection:
            texts = replies.of_prompt(connection, self._keys[position])
        return {n: msgspec.convert(from_json(texts[n, run_id]), Reply) for n, run_id in runs}

    def put(self, arrivals: Iterable[Arrival], spent_usd: float) -> None:
        arrivals = list(arrivals)
        with self._database.writing() as connection:
            rows = ((self._keys[p], n, self.run.id, to_json(reply)) for p, n, reply in arrivals)
            replies.add(connection, rows)
            replies.set_spent(connection, self.run, spent_usd)
        for position, sample, _ in arrivals:
            self._runs[position][sample] = self.run.id

    def finish(self) -> None:
        with self._database.writing() as connection:
            if not self._pinned:
                replies.delete(connection, self._keys, self.run.id)
            replies.end_run(connection, self.run)
