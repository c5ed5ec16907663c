"""The options that choose a model and say how to ask it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from steelyard.cli.flags import numbers_in
from steelyard.core.errors import InputError

if TYPE_CHECKING:
    from steelyard.llm.asking import Order
    from steelyard.llm.model import Model
    from steelyard.suites.code.generation import GenerationRequest

EstimateFlag = Annotated[
    bool, Option("--estimate", help="Print the tokens and the cost, and call nothing.")
]


def model_options(
    model: Annotated[str | None, Option(help="A model's name, or a folder of weights.")] = None,
    backend: Annotated[
        str | None,
        Option(
            help="openai, anthropic, google, bedrock, ollama, hf or vllm. "
            "By default vllm, or openai with --base-url."
        ),
    ] = None,
    base_url: Annotated[str | None, Option(help="A server other than the maker's.")] = None,
    revision: Annotated[
        str | None,
        Option(help="A revision on the Hub. For a hosted model, a label to reuse replies by."),
    ] = None,
    verify_certificate: Annotated[bool, Option(help="Check the server's certificate.")] = True,
    request_timeout: Annotated[float, Option(help="Seconds to wait for a reply.")] = 600.0,
    trust_remote_code: Annotated[
        bool, Option("--trust-remote-code", help="Run the model's own code, with your rights.")
    ] = False,
    dtype: Annotated[str | None, Option(help="For hf and vllm, such as bfloat16.")] = None,
    device_map: Annotated[str | None, Option(help="For hf, such as auto.")] = None,
    attn_implementation: Annotated[str | None, Option(help="For hf, such as sdpa.")] = None,
    gguf_file: Annotated[str | None, Option(help="For hf: a GGUF file.")] = None,
    tp: Annotated[int, Option(min=1, help="For vllm: GPUs to spread the model over.")] = 1,
    enable_prefix_caching: Annotated[bool, Option(help="For vllm.")] = True,
    enable_chunked_prefill: Annotated[bool | None, Option(help="For vllm.")] = None,
    num_ctx: Annotated[int | None, Option(min=1, help="A local model's context size.")] = None,
) -> "Model | None":
    if model is None:
        return None
    from steelyard.llm.model import Loading, Model

    return Model(
        name=os.path.expanduser(model),
        backend=(backend or ("openai" if base_url else "vllm")).lower(),
        base_url=base_url,
        revision=revision,
        verify_certificate=verify_certificate,
        timeout_s=request_timeout,
        loading=Loading(
            trust_remote_code=trust_remote_code,
            dtype=dtype,
            device_map=device_map,
            attn_implementation=attn_implementation,
            gguf_file=gguf_file,
            tp=tp,
            enable_prefix_caching=enable_prefix_caching,
            enable_chunked_prefill=enable_chunked_prefill,
            num_ctx=num_ctx,
        ),
    )


def order_options(
    greedy: Annotated[bool, Option("--greedy", help="One sample, at temperature 0.")] = False,
    n_samples: Annotated[int | None, Option(help="Samples for each task.")] = None,
    temperature: Annotated[float | None, Option(help="0 is greedy.")] = None,
    top_p: Annotated[float, Option(help="The share of probability to sample from.")] = 0.95,
    max_new_tokens: Annotated[int, Option(help="The limit on a reply, in tokens.")] = 768,
    bs: Annotated[int, Option(help="The most samples to ask for in one request.")] = 32,
    concurrency: Annotated[
        int | None, Option(help="The most requests at once. By default, 32 for a hosted model.")
    ] = None,
    retries: Annotated[int, Option(help="How often to repeat a request that fails.")] = 5,
    refresh_cache: Annotated[
        bool, Option("--refresh-cache", help="Ask again for replies that are cached.")
    ] = False,
    resume: Annotated[bool, Option(help="Go on with an unfinished run, if there is one.")] = True,
    budget: Annotated[
        str | None, Option(metavar="USD", help="Stop before the run could spend more.")
    ] = None,
    price: Annotated[
        str | None, Option(metavar="IN,OUT", help="USD for a million input and output tokens.")
    ] = None,
    *,
    usual: tuple[int, float] = (1, 0.0),
) -> "Order":
    """`usual` is the command's own number of samples and temperature."""
    from steelyard.llm.asking import Order
    from steelyard.llm.messages import Sampling
    from steelyard.llm.prices import given_price
    from steelyard.llm.sending import Traffic

    n_samples = usual[0] if n_samples is None else n_samples
    temperature = usual[1] if temperature is None else temperature
    if greedy:
        n_samples, temperature = 1, 0.0
    if n_samples > 1 and temperature == 0:
        raise InputError(
            f"At temperature 0 all {n_samples} samples would be alike. "
            "Give a --temperature, such as 0.8, or ask for one sample."
        )
    return Order(
        sampling=Sampling(
            temperature=temperature, top_p=top_p if temperature else 1, max_tokens=max_new_tokens
        ),
        samples=n_samples,
        traffic=Traffic(concurrency=concurrency, choices=bs, retries=retries),
        reuse="none" if not resume else "unfinished" if refresh_cache else "all",
        price=None if price is None else given_price(*numbers_in("--price", price, "2.5,10")),
        budget_usd=None if budget is None else numbers_in("--budget", budget, "5")[0],
    )


def generation_options(
    root: Annotated[Path, Option(help="The folder for the samples.")] = Path("evalplus_results"),
    jsonl_fmt: Annotated[bool, Option(help="Write JSONL files, not folders of programs.")] = True,
    id_range: Annotated[
        str | None, Option(metavar="LOW HIGH", help="Only tasks numbered from LOW, below HIGH.")
    ] = None,
    force_base_prompt: Annotated[
        bool, Option("--force-base-prompt", help="Have the model continue the prompt, not chat.")
    ] = False,
    evalperf_type: Annotated[
        str | None, Option(help="The wording: instruct, perf-instruct or perf-CoT.")
    ] = None,
    instruction_prefix: Annotated[
        str | None, Option(help="Your own instruction, put before each task.")
    ] = None,
    response_prefix: Annotated[
        str | None, Option(help="How a local chat model's answer starts. '' leaves it free.")
    ] = None,
    system_prompt: Annotated[str, Option(help="A system message.", show_default=False)] = "",
    *,
    model: "Model",
    order: "Order",
) -> "GenerationRequest":
    from msgspec.structs import replace

    from steelyard.suites.code.generation import GenerationRequest
    from steelyard.suites.code.prompts import wording_for

    given = {"instruction": instruction_prefix, "response_prefix": response_prefix}
    wording = replace(
        wording_for(evalperf_type),
        system=system_prompt,
        force_base_prompt=force_base_prompt,
        **{name: text for name, text in given.items() if text is not None},
    )
    low, high = map(int, numbers_in("--id-range", id_range or "0,0", "0,10"))
    return GenerationRequest(
        model=model,
        order=order,
        wording=wording,
        evalperf_type=evalperf_type,
        id_range=None if id_range is None else (low, high),
        root=Path(os.path.expanduser(root)),
        as_jsonl=jsonl_fmt,
    )
