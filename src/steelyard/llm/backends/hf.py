"""Local weights, run by transformers."""

from collections import defaultdict
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, NamedTuple

from steelyard.core.errors import UnsupportedError
from steelyard.core.wording import listed
from steelyard.llm.backends.local import LocalBackend, Runner, from_pretrained
from steelyard.llm.backends.tokens import Codec, fitted, settings_sent
from steelyard.llm.faults import ModelError
from steelyard.llm.messages import Choice, Prompt, Request, Response, Sampling, Usage

_CONTEXT_FIELDS = ("max_position_embeddings", "max_seq_len", "seq_length")


class _Row(NamedTuple):
    """One sequence of a batch."""

    request: int
    prompt: Prompt
    tokens: list[int]


class _Ends:
    """A stopping criterion that notes where each row ended.

    The library's own `stop_strings` are one list for the batch, and match across the prompt's end.
    """

    def __init__(self, rows: Sequence[_Row], codec: Codec, eos: Sequence[int]) -> None:
        self._rows, self._codec, self._eos = rows, codec, eos
        self.width = max(len(row.tokens) for row in rows)
        self.lengths: dict[int, int] = {}

    def __call__(self, sequences: Any, scores: Any, **_: Any) -> Any:
        for index, new in enumerate(sequences[:, self.width :].tolist()):
            if index not in self.lengths and self._has_ended(self._rows[index], new):
                self.lengths[index] = len(new)
        return sequences.new_tensor([i in self.lengths for i in range(len(self._rows))]).bool()

    def _has_ended(self, row: _Row, new: list[int]) -> bool:
        if new[-1] in self._eos:
            return True
        # A token is at least a byte, so a stop string that has just been completed lies in these.
        reach = max((len(stop.encode()) for stop in row.prompt.stop), default=1)
        recent = self._codec.continuation(row.tokens + new[:-reach], new[-reach:])
        return any(stop in recent for stop in row.prompt.stop)


class TransformersRunner(Runner):
    _most_rows = 64

    def call_size(self) -> tuple[int, int]:
        # Replies are saved only when a call returns, and a CPU takes minutes over a large one.
        return (16, 16) if self._device_map() != "cpu" else (4, 4)

    def load(self) -> None:
        import torch
        from transformers import AutoModelForCausalLM, GenerationConfig

        weights, loading = self.weights, self.loading
        if weights.adapter and not find_spec("peft"):
            raise UnsupportedError(f"{weights.adapter.name} is an adapter: pip install peft")
        chosen = {
            "dtype": loading.dtype,
            "attn_implementation": loading.attn_implementation,
            "gguf_file": weights.gguf_file,
        }
        model, report = from_pretrained(
            AutoModelForCausalLM,
            weights.base,
            trust_remote_code=loading.trust_remote_code,
            device_map=self._device_map(),
            output_loading_info=True,
            **{name: value for name, value in chosen.items() if value is not None},
        )
        missing = set(report["missing_keys"])
        if weights.adapter:
            missing |= set(model.load_adapter(str(weights.adapter.folder)).missing_keys)
        if missing:  # the library fills them with random numbers, and only warns
            raise ModelError(f"The checkpoint has no weights for {listed(sorted(missing), 3)}.")
        if weights.stamps():
            for parameter in model.parameters():
                if parameter.device.type == "cpu":  # still mapped to a file that may be rewritten
                    parameter.data = parameter.data.clone()

        config = model.config.get_text_config()
        self._eos = _token_set(
            model.generation_config.eos_token_id,
            getattr(config, "eos_token_id", None),
            self.codec.tokenizer.eos_token_id,
        )
        self._context = min(filter(None, [loading.num_ctx, _context_tokens(config)]), default=None)
        # Whatever we leave unset, `generate` takes from here: penalties, top-k, forced tokens.
        model.generation_config = GenerationConfig()
        self._model = model.eval()
        torch.seed()  # a resumed run must not draw the same samples again

    def complete(self, requests: Sequence[Request]) -> list[Response]:
        prompts = [self.codec.encode(request.prompt) for request in requests]
        settings = [
            fitted(request.sampling, len(tokens), self._context)
            for request, tokens in zip(requests, prompts, strict=True)
        ]
        alike: dict[Sampling, list[_Row]] = defaultdict(list)
        for index, request in enumerate(requests):
            alike[settings[index]] += [
                _Row(index, request.prompt, prompts[index])
            ] * request.choices
        choices: list[list[Choice]] = [[] for _ in requests]
        spent = [0] * len(requests)
        for sampling, rows in alike.items():
            for row, new in zip(rows, self._generate_all(rows, sampling), strict=True):
                ended = new[-1] in self._eos
                reply = new[:-1] if ended else new
                choice = self.codec.choice(row.prompt, row.tokens, reply, ended=ended)
                choices[row.request].append(choice)
                spent[row.request] += len(new)
        return [
            Response(
                choices=choices[index],
                usage=Usage(len(prompts[index]), spent[index]),
                sent=settings_sent(settings[index]),
            )
            for index in range(len(requests))
        ]

    def _generate_all(self, rows: Sequence[_Row], sampling: Sampling) -> list[list[int]]:
        done: list[list[int]] = []
        while batch := rows[len(done) : len(done) + self._most_rows]:
            try:
                done += self._generate(batch, sampling)
            except (MemoryError, RuntimeError) as error:
                if not _is_out_of_memory(error):
                    raise
                if len(batch) == 1:
                    raise ModelError(
                        "There is not enough memory for one reply. "
                        "Try a smaller --dtype or --max-new-tokens."
                    ) from None
                self._most_rows = len(batch) // 2
        return done

    def _generate(self, rows: Sequence[_Row], sampling: Sampling) -> list[list[int]]:
        import torch
        from transformers import GenerationConfig, StoppingCriteriaList

        ends = _Ends(rows, self.codec, self._eos)
        pad = self._eos[0] if self._eos else 0
        padded = [[pad] * (ends.width - len(row.tokens)) + row.tokens for row in rows]
        mask = [[0] * (ends.width - len(row.tokens)) + [1] * len(row.tokens) for row in rows]
        drawing = {"temperature": float(sampling.temperature), "top_p": sampling.top_p, "top_k": 0}
        sequences = self._model.generate(
            input_ids=torch.tensor(padded, device=self._model.device),
            attention_mask=torch.tensor(mask, device=self._model.device),
            generation_config=GenerationConfig(
                max_new_tokens=sampling.max_tokens,
                pad_token_id=pad,
                eos_token_id=self._eos or None,
                do_sample=sampling.temperature > 0,
                **(drawing if sampling.temperature else {}),  # unless told, top-k is 50
            ),
            stopping_criteria=StoppingCriteriaList([ends]),
        )
        new = sequences[:, ends.width :].tolist()
        return [tokens[: ends.lengths.get(index)] for index, tokens in enumerate(new)]

    def _device_map(self) -> str:
        import torch

        accelerated = torch.cuda.is_available() or torch.backends.mps.is_available()
        return self.loading.device_map or ("auto" if accelerated else "cpu")


class TransformersBackend(LocalBackend):
    runner = TransformersRunner
    libraries = ("tokenizers", "torch", "transformers")


def _token_set(*groups: int | Sequence[int] | None) -> list[int]:
    lists = [[group] if isinstance(group, int) else group or [] for group in groups]
    return sorted({token for tokens in lists for token in tokens})


def _context_tokens(config: Any) -> int | None:
    """None for a model that states no limit."""
    stated = next(filter(None, (getattr(config, name, None) for name in _CONTEXT_FIELDS)), None)
    if stated is None or stated < 0:
        return None
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "yarn":  # it stretches the context, often without saying so there
        original = rope.get("original_max_position_embeddings") or stated
        return int(max(stated, original * (rope.get("factor") or 1)))
    return int(stated)


def _is_out_of_memory(error: Exception) -> bool:
    # Only CUDA has a class for it.
    phrases = ("out of memory", "can't allocate memory")
    return isinstance(error, MemoryError) or any(phrase in str(error) for phrase in phrases)
