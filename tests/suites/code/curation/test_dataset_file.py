import pytest

from steelyard.store.home import Home
from steelyard.suites.code.curation.dataset_file import dataset_row, write_dataset
from steelyard.suites.code.curation.selection import Reference
from steelyard.suites.code.efficiency.dataset import open_heavy_tasks
from steelyard.suites.code.tasks import TaskHead


@pytest.mark.parametrize(
    ("name", "start"), [("d.jsonl", b"{"), ("d.jsonl.gz", b"\x1f\x8b"), ("d.parquet", b"PAR1")]
)
def test_each_format_is_read_back_as_written(tmp_path, name, start):
    references = [Reference("slow", 9, 1, 25.0), Reference("fast", 1, 3, 100.0)]
    rows = [dataset_row(TaskHead(f"T/{n}", "", "f", ""), b'[[1],"a"]', references) for n in (0, 1)]
    write_dataset(path := tmp_path / name, rows)
    _, task = open_heavy_tasks(str(path), Home()).tasks
    assert path.read_bytes().startswith(start)
    assert (task.task_id, task.references, task.scores) == ("T/1", ["slow", "fast"], [25, 100])
    assert Home().artifacts.get(task.input_digest) == b'[[1],"a"]'
