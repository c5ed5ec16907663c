"""Turns a prompt into a local model's tokens, and its tokens into a reply."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from steelyard.llm.faults import ModelError
from steelyard.llm.messages import Choice, Prompt, Sampling

_ANSWER = "STEELYARD_ANSWER_STARTS_HERE"
_THINK, _END_THINK = "<think>", "</think>"
_ANCHOR_TOKENS = 8


class Codec:
    """Wraps a tokenizer of transformers."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self.chats = bool(getattr(tokenizer, "chat_template", None))

    @cached_property
    def prefills(self) -> bool:
        """A model whose template makes it reason first is left to do so."""
        return self.chats and not _opens_reasoning(self.render(Prompt(text="Hello")))

    def render(self, prompt: Prompt) -> str:
        if not prompt.chat:
            return prompt.text + prompt.prefill
        turns = [{"role": "system", "content": prompt.system}] if prompt.system else []
        turns.append({"role": "user", "content": prompt.text})
        opening: str = self.tokenizer.apply_chat_template(
            turns, tokenize=False, add_generation_prompt=True
        )
        if not prompt.prefill:
            return opening
        # A finished turn shows what precedes an answer, such as an empty think block or a channel.
        # The prefill itself stays out of the template, which might trim its last newline.
        turns.append({"role": "assistant", "content": _ANSWER})
        finished: str = self.tokenizer.apply_chat_template(turns, tokenize=False)
        opening = finished.rpartition(_ANSWER)[0] or opening
        return (
            opening + (f"\n{_END_THINK}\n\n" if _opens_reasoning(opening) else "") + prompt.prefill
        )

    def encode(self, prompt: Prompt) -> list[int]:
        # A chat template writes its own BOS.
        text = self.render(prompt)
        tokens: list[int] = self.tokenizer.encode(text, add_special_tokens=not prompt.chat)
        if not prompt.chat and len(tokens) > 1 and tokens[-1] == self.tokenizer.eos_token_id:
            tokens.pop()  # a tokenizer saved from training may close every text
        return tokens

    def continuation(self, before: Sequence[int], new: Sequence[int]) -> str:
        """Decoded alone, the new tokens would lose a leading space under SentencePiece."""
        anchor = before[-_ANCHOR_TOKENS:]
        head, whole = self._decode(anchor), self._decode([*anchor, *new])
        return whole[len(head) :] if whole.startswith(head) else self._decode(new)

    def choice(
        self, prompt: Prompt, before: Sequence[int], new: Sequence[int], *, ended: bool
    ) -> Choice:
        """`new` is without its EOS token. `ended` is false if the token limit stopped it."""
        text = self.continuation(before, new)
        if cuts := [text.index(stop) for stop in prompt.stop if stop in text]:
            text, ended = text[: min(cuts)], True
        if prompt.chat and not prompt.prefill and not self.prefills:
            text = f"{_THINK}\n{text}"  # or reasoning that was cut off would pass for an answer
        return Choice(text, "stop" if ended else "length")

    def _decode(self, tokens: Sequence[int]) -> str:
        # The clean-up is for prose: it would turn `from . import x` into `from. import x`.
        text: str = self.tokenizer.decode(
            list(tokens), skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        return text


def fitted(sampling: Sampling, prompt_tokens: int, context_tokens: int | None) -> Sampling:
    """The settings, with no more new tokens than the context has room for."""
    if context_tokens is None:
        return sampling
    if prompt_tokens >= context_tokens:
        raise ModelError(
            f"A prompt of {prompt_tokens:,} tokens leaves no room for a reply "
            f"in the model's context of {context_tokens:,}."
        )
    room = min(sampling.max_tokens, context_tokens - prompt_tokens)
    return Sampling(temperature=sampling.temperature, top_p=sampling.top_p, max_tokens=room)


def settings_sent(sampling: Sampling) -> dict[str, Any]:
    top_p = {"top_p": sampling.top_p} if sampling.temperature else {}
    return {"temperature": sampling.temperature, **top_p, "max_tokens": sampling.max_tokens}


def _opens_reasoning(text: str) -> bool:
    return text.rstrip().endswith(_THINK)
