"""A real model's tokenizer. It is kept in the store, so that its content is what identifies it."""

import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from steelyard.core.errors import InputError, UnsupportedError
from steelyard.core.wording import shortened
from steelyard.store.home import Home

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_FILE_NAME = "tokenizer.json"


def store_tokenizer(given: str, home: Home) -> str:
    """`given` is a file, its folder, or a model's name on the Hugging Face Hub. Its digest."""
    try:
        from tokenizers import Tokenizer
    except ImportError:
        raise UnsupportedError(
            "--tokenizer needs a package that is missing. "
            "In Steelyard's folder, run `pip install '.[tokens]'`."
        ) from None
    path = Path(os.path.expanduser(given))
    try:
        if os.path.exists(path) or path.suffix == ".json" or given.startswith((".", "/", "~")):
            tokenizer = Tokenizer.from_file(str(path / _FILE_NAME if path.is_dir() else path))
        else:
            tokenizer = Tokenizer.from_pretrained(given)
    except Exception as error:  # the library raises nothing more specific
        cause = shortened(" ".join(str(error).split()), 200).rstrip(".")
        raise InputError(
            f"The tokenizer {given} cannot be loaded: {cause}. "
            f"Give a {_FILE_NAME}, or the name of a model that has one."
        ) from None
    return home.artifacts.put(tokenizer.to_str().encode())


def count_model_tokens(digest: str, text: str) -> int:
    return len(_stored(digest).encode(text, add_special_tokens=False))


@cache
def _stored(digest: str) -> "Tokenizer":
    from tokenizers import Tokenizer

    tokenizer: Tokenizer = Tokenizer.from_buffer(Home().artifacts.get(digest))
    # A file may ask for these, and every program would then have the same length.
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer
