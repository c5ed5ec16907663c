"""Finds a sample's task, in the dataset that was named or in the one that its id names."""

from pathlib import Path

from steelyard.core.errors import InputError
from steelyard.store.files import is_stream
from steelyard.store.home import Home
from steelyard.suites.code.releases import FAMILIES
from steelyard.suites.code.sample_files import no_samples, read_samples
from steelyard.suites.code.tasks import DatasetChoice, TaskHead, TaskSet, open_tasks, spelling

_BY_PREFIX = {family.id_prefix.casefold(): name for name, family in FAMILIES.items()}
_FIX = "Give --dataset: humaneval, mbpp or a file of tasks."


class TaskFinder:
    """A published dataset is opened, and so downloaded, only when an id asks for it."""

    def __init__(
        self,
        dataset: str | None,
        home: Home,
        mbpp_version: str = "default",
        *,
        noextreme: bool = False,
    ) -> None:
        """`noextreme` applies to the datasets that ids ask for."""
        self._noextreme = noextreme and dataset is None
        self._dataset, self._home, self._mbpp_version = dataset, home, mbpp_version
        self.opened: dict[str, TaskSet] = {}
        if dataset is not None:
            self._open(dataset)

    def find(self, task_id: str) -> TaskHead | None:
        name = self._dataset or _BY_PREFIX.get(spelling(task_id)[0])
        return self._open(name).find(task_id) if name else None

    @property
    def notes(self) -> list[str]:
        return [tasks.note for tasks in self.opened.values() if tasks.note]

    def _open(self, name: str) -> TaskSet:
        if name not in self.opened:
            is_mbpp = name.lower() in ("mbpp", "mbpp+", "mbppplus")
            choice = DatasetChoice(
                name,
                noextreme=self._noextreme,
                version=self._mbpp_version if is_mbpp else "default",
            )
            self.opened[name] = open_tasks(choice, self._home)
        return self.opened[name]


def dataset_named_by(samples: Path) -> str:
    """The one published dataset that the samples' ids belong to."""
    if is_stream(samples):
        raise InputError(f"{samples} can be read only once, so it cannot name a dataset. {_FIX}")
    found = read_samples(samples, lambda _: None)
    names = {_BY_PREFIX.get(spelling(sample.task_id)[0]) for sample, _ in found}
    if not names:
        raise no_samples(samples)
    if len(names) > 1 or (name := names.pop()) is None:
        raise InputError(f"The ids in {samples} do not name one published dataset. {_FIX}")
    return name
