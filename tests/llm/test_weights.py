import json
import os

import pytest

from steelyard.core.errors import InputError
from steelyard.llm.backends.hf import TransformersBackend
from steelyard.llm.model import Loading, Model

DECIDING = [
    "chat_template.jinja",
    "config.json",
    "generation_config.json",
    "model.safetensors",
    "pytorch_model.bin",
    "shards/first.data",
    "tokenizer.json",
    "tokenizer.model",
]
IDLE = ["README.md", "checkpoint-5/model.safetensors", "optimizer.pt", "trainer_state.json"]


@pytest.fixture
def folder(tmp_path):
    for name in [*DECIDING, *IDLE, "modeling.py", "a.gguf", "b.gguf"]:
        (tmp_path / "model" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "model" / name).write_text('{"step": 1}')
    index = {"weight_map": {"head": "shards/first.data"}}
    (tmp_path / "model/model.safetensors.index.json").write_text(json.dumps(index))
    return tmp_path / "model"


def content(name, **loading):
    model = Model(name=str(name), backend="hf", loading=Loading(**loading))
    return TransformersBackend(model).content()


def changes(file, name, **loading):
    """Whether the content changes when the file is rewritten, keeping its size and dates."""
    before, stat = content(name, **loading), file.stat()
    file.write_text(json.dumps({"step": json.loads(file.read_text())["step"] + 1}))
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    return content(name, **loading) != before


@pytest.mark.parametrize("name", DECIDING + IDLE)
def test_content_follows_the_files_that_decide_replies(folder, name):
    assert changes(folder / name, folder) == (name in DECIDING)


def test_a_models_own_code_counts_when_it_may_run(folder):
    assert changes(folder / "modeling.py", folder, trust_remote_code=True)
    assert not changes(folder / "modeling.py", folder)


def test_only_the_chosen_gguf_file_counts(folder):
    assert changes(folder / "a.gguf", folder, gguf_file="a.gguf")
    assert changes(folder / "a.gguf", folder / "a.gguf")
    assert not changes(folder / "b.gguf", folder, gguf_file="a.gguf")


def test_an_adapter_counts_with_its_base(folder, tmp_path):
    (tmp_path / "adapter_config.json").write_text(
        json.dumps({"base_model_name_or_path": str(folder)})
    )
    (tmp_path / "adapter_model.safetensors").write_text('{"step": 1}')
    assert changes(tmp_path / "adapter_model.safetensors", tmp_path)
    assert changes(folder / "model.safetensors", tmp_path)


def test_content_follows_the_dtype_and_not_the_folders_name(folder):
    before = content(folder)
    assert content(folder, dtype="float16") != before
    assert content(folder.rename(folder.with_name("moved"))) == before


def test_what_cannot_be_loaded_is_named(folder):
    with pytest.raises(InputError, match="--dtype is fp16"):
        content(folder, dtype="fp16")
    with pytest.raises(InputError, match=r"--gguf-file is c\.gguf"):
        content(folder, gguf_file="c.gguf")
    with pytest.raises(InputError, match=r"has no config\.json"):
        content(folder.parent)
