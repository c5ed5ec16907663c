"""Finds a sample's task, in the dataset that was named or in the one that its id names."""

from steelyard.store.home import Home
from steelyard.suites.code.releases import FAMILIES
from steelyard.suites.code.tasks import DatasetChoice, TaskHead, TaskSet, open_tasks, spelling

_BY_PREFIX = {family.id_prefix.casefold(): name for name, family in FAMILIES.items()}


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
