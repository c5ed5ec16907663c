"""Local weights, run by vLLM's offline engine."""

import secrets
from collections.abc import Sequence
from typing import Any

from steelyard.core.errors import InputError
from steelyard.llm.backends.local import LocalBackend, Runner
from steelyard.llm.backends.tokens import fitted, settings_sent
from steelyard.llm.faults import ModelError
from steelyard.llm.messages import Choice, Prompt, Request, Response, Sampling, Usage
from steelyard.llm.model import Model

_LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)


class VllmRunner(Runner):
    def call_size(self) -> tuple[int, int]:
        return 256, 32

    def load(self) -> None:
        from vllm import LLM
        from vllm.lora.request import LoRARequest

        weights, loading = self.weights, self.loading
        chosen: dict[str, Any] = {
            "dtype": loading.dtype,
            "max_model_len": loading.num_ctx,
            "enable_chunked_prefill": loading.enable_chunked_prefill,
        }
        self._adapter = None
        if weights.adapter:
            settings = weights.adapter.read("adapter_config.json")
            rank = max([settings.get("r", 1), *(settings.get("rank_pattern") or {}).values()])
            allowed = next((allowed for allowed in _LORA_RANKS if allowed >= rank), rank)
            chosen |= {"enable_lora": True, "max_lora_rank": allowed}
            self._adapter = LoRARequest("adapter", 1, str(weights.adapter.folder))
        self._engine = LLM(
            model=weights.base.name,
            revision=weights.base.commit,
            tokenizer=weights.tokenizer.name,
            tokenizer_revision=weights.tokenizer.commit,
            trust_remote_code=loading.trust_remote_code,
            tensor_parallel_size=loading.tp,
            enable_prefix_caching=loading.enable_prefix_caching,
            generation_config="vllm",  # of the checkpoint's own, only the EOS tokens then count
            seed=secrets.randbits(31),  # with its fixed one, a resumed run would repeat samples
            **{name: value for name, value in chosen.items() if value is not None},
        )

    def complete(self, requests: Sequence[Request]) -> list[Response]:
        context = self._engine.llm_engine.model_config.max_model_len
        prompts = [self.codec.encode(request.prompt) for request in requests]
        settings = [
            fitted(request.sampling, len(tokens), context)
            for request, tokens in zip(requests, prompts, strict=True)
        ]
        results = self._engine.generate(
            [{"prompt_token_ids": tokens} for tokens in prompts],
            list(map(_parameters, requests, settings)),
            lora_request=self._adapter,
            use_tqdm=False,
        )
        return [
            Response(
                choices=[self._choice(request.prompt, tokens, reply) for reply in result.outputs],
                usage=Usage(len(tokens), sum(len(reply.token_ids) for reply in result.outputs)),
                sent=settings_sent(sampling),
            )
            for request, tokens, sampling, result in zip(
                requests, prompts, settings, results, strict=True
            )
        ]

    def _choice(self, prompt: Prompt, before: list[int], reply: Any) -> Choice:
        if reply.finish_reason not in ("stop", "length"):
            raise ModelError(f"vLLM gave up on a reply, for the reason {reply.finish_reason!r}.")
        ended, new = reply.finish_reason == "stop", list(reply.token_ids)
        if ended and not isinstance(reply.stop_reason, str):
            new = new[:-1]  # an EOS token
        return self.codec.choice(prompt, before, new, ended=ended)


class VllmBackend(LocalBackend):
    runner = VllmRunner
    libraries = ("tokenizers", "torch", "transformers", "vllm")

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        if model.loading.gguf_file or model.name.endswith(".gguf"):
            raise InputError("The vllm backend does not read GGUF files. Use --backend hf.")


def _parameters(request: Request, sampling: Sampling) -> Any:
    from vllm import SamplingParams

    return SamplingParams(
        n=request.choices if sampling.temperature else 1,  # it refuses more when greedy
        stop=list(request.prompt.stop),
        **settings_sent(sampling),
    )
