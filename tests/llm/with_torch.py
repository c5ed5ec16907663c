"""The local backends on tiny models. test_real_model.py runs this file where torch is installed."""

import json
import os
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import pairwise
from unittest.mock import Mock

import pytest
import torch
from huggingface_hub import constants
from peft import LoraConfig, get_peft_model
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import (
    GenerationConfig,
    GPT2Config,
    GPT2LMHeadModel,
    LlamaConfig,
    LlamaForCausalLM,
    PreTrainedTokenizerFast,
)

from steelyard.core.errors import InputError
from steelyard.llm.backends import open_backend
from steelyard.llm.backends.hf import TransformersRunner
from steelyard.llm.backends.vllm import VllmRunner
from steelyard.llm.backends.weights import find_weights
from steelyard.llm.faults import ModelError
from steelyard.llm.messages import Choice, Prompt, Request, Sampling, Usage
from steelyard.llm.model import Loading, Model

WORDS = ["<unk>", "<s>", "</s>", "▁END", *(f"▁w{number}" for number in range(92))]
CONTEXT = 24
TURNS = "{{ bos_token }}{% for m in messages %}[{{ m.role }}] {{ m.content | trim }} {% endfor %}"
CHAT = TURNS + "{% if add_generation_prompt %}[assistant] {% endif %}"
REASONING = TURNS + "{% if add_generation_prompt %}[assistant] <think>\n{% endif %}"


def save_tokenizer(folder, template=None, around="<s> $A"):
    """Like SentencePiece, it drops the space before the first word that it decodes."""
    inner = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "<unk>"))
    inner.pre_tokenizer, inner.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    inner.post_processor = processors.TemplateProcessing(
        around, special_tokens=[("<s>", 1), ("</s>", 2)]
    )
    PreTrainedTokenizerFast(
        tokenizer_object=inner, bos_token="<s>", eos_token="</s>", chat_template=template
    ).save_pretrained(folder)


def reciter(*chains):
    """A model that follows each word of a chain with the next, and others with any at random."""
    size = len(WORDS)
    model = LlamaForCausalLM(
        LlamaConfig(
            vocab_size=size,
            hidden_size=size,
            intermediate_size=8,
            num_hidden_layers=1,
            num_attention_heads=2,
            max_position_embeddings=CONTEXT,
        )
    ).requires_grad_(False)
    model.model.embed_tokens.weight.copy_(torch.eye(size))
    model.model.layers[0].self_attn.o_proj.weight.zero_()
    model.model.layers[0].mlp.down_proj.weight.zero_()
    model.lm_head.weight.copy_(torch.rand(size, size) / 1000)
    for chain in chains:
        tokens = [WORDS.index(word if word[0] == "<" else f"▁{word}") for word in chain.split()]
        for token, following in pairwise(tokens):
            model.lm_head.weight[following, token] = 1
    return model


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "model"
    reciter("w0 w1 w2 w3 </s>", "w10 w11 END w12", "w20 w21 w20").save_pretrained(folder)
    save_tokenizer(folder)
    return folder


def runner(folder, **loading):
    model = Model(name=str(folder), backend="hf", loading=Loading(**loading))
    loaded = TransformersRunner(find_weights(model), model.loading)
    loaded.load()
    return loaded


def request(text, *stop, choices=1, **sampling):
    sampling = Sampling(**{"max_tokens": 6, **sampling})
    return Request(Prompt(text=text, chat=False, stop=stop), sampling, choices)


def test_each_sequence_of_a_batch_ends_for_its_own_reason(folder):
    responses = runner(folder).complete(
        [request("w0"), request("w5 w5 w0", "2 w3"), request("w0", "w0 w1"), request("w20")]
    )
    assert [(*response.choices, response.usage) for response in responses] == [
        (Choice(" w1 w2 w3"), Usage(2, 4)),
        (Choice(" w1 w"), Usage(4, 3)),
        (Choice(" w1 w2 w3"), Usage(2, 4)),
        (Choice(" w21 w20" * 3, "length"), Usage(2, 6)),
    ]
    assert responses[0].sent == {"temperature": 0, "max_tokens": 6}


def test_of_a_checkpoints_generation_config_only_the_eos_tokens_count(folder):
    GenerationConfig(
        eos_token_id=[WORDS.index("▁END")],
        do_sample=True,
        temperature=50.0,
        top_k=2,
        repetition_penalty=1e6,
        no_repeat_ngram_size=2,
        min_new_tokens=5,
    ).save_pretrained(folder)
    torch_runner = runner(folder)
    drawing = request("w50", choices=400, temperature=1, top_p=1, max_tokens=1)
    *greedy, drawn = torch_runner.complete([*map(request, ["w20", "w10", "w2"]), drawing])
    assert [response.choices[0].text for response in greedy] == [" w21 w20" * 3, " w11", " w3"]
    assert len(drawn.choices) == drawn.usage.output_tokens == 400
    assert len({choice.text for choice in drawn.choices}) > 60  # the library's own top-k is 50


def test_padding_changes_no_reply_and_a_reply_ends_with_the_context(tmp_path):
    torch.manual_seed(0)
    size = {"n_positions": CONTEXT, "n_embd": 32, "n_layer": 2, "n_head": 2}
    config = GPT2Config(vocab_size=len(WORDS), initializer_range=0.5, eos_token_id=2, **size)
    GPT2LMHeadModel(config).save_pretrained(tmp_path)
    save_tokenizer(tmp_path)
    model = runner(tmp_path)
    requests = [request(" ".join(f"w{i}" for i in range(words))) for words in (1, 9, 17, 21)]
    together = model.complete(requests)
    assert together == [model.complete([alone])[0] for alone in requests]
    assert together[-1].usage == Usage(22, 2)
    assert (together[-1].choices[0].finish, together[-1].sent["max_tokens"]) == ("length", 2)
    with pytest.raises(ModelError, match="24 tokens leaves no room"):
        model.complete([request(" ".join(["w1"] * 23))])


def test_a_batch_that_runs_out_of_memory_is_split(folder):
    model, most_rows = runner(folder), 2

    def allocate(_, inputs):
        torch.empty(2**60 if len(inputs[0]) > most_rows else 1, dtype=torch.uint8)

    model._model.lm_head.register_forward_pre_hook(allocate)
    responses = model.complete([request("w1", choices=5), request("w2", choices=2)])
    assert [r.choices for r in responses] == [[Choice(" w2 w3")] * 5, [Choice(" w3")] * 2]
    most_rows = 0
    with pytest.raises(ModelError, match="not enough memory"):
        model.complete([request("w1")])


def test_a_chat_has_one_bos_and_continues_from_its_prefill(folder):
    assert not runner(folder).abilities().chats
    save_tokenizer(folder, CHAT, around="<s> $A </s>")
    model = runner(folder)
    assert model.abilities().chats
    assert model.abilities().prefills
    rendered = model.codec.render(Prompt(text="w5", system="w4", prefill="w1\n"))
    assert rendered == "<s>[system] w4 [user] w5 [assistant] w1\n"
    chat = Prompt(text="w5", prefill="w1")
    assert model.codec.encode(chat).count(1) == 1
    responses = model.complete([Request(chat, Sampling()), request("w1")])
    assert [response.choices for response in responses] == [[Choice(" w2 w3")]] * 2


def test_a_template_that_opens_a_think_block_is_left_to_reason(folder):
    save_tokenizer(folder, REASONING)
    model = runner(folder)
    assert not model.abilities().prefills
    (response,) = model.complete([Request(Prompt(text="w5"), Sampling(max_tokens=1))])
    assert response.choices[0].text.startswith("<think>\n")
    assert model.codec.render(Prompt(text="w5", prefill="w1")) == "<s>[user] w5 [assistant] w1"


def test_a_checkpoint_that_lacks_weights_is_refused(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}))
    with pytest.raises(ModelError, match=r"no weights for model\.layers\.1"):
        runner(folder)


def test_a_checkpoint_that_lacks_a_tokenizer_is_refused(tmp_path):
    GPT2Config().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="has no tokenizer"):
        runner(tmp_path)


def test_an_adapter_is_applied_to_its_base(folder, tmp_path):
    lora = LoraConfig(r=1, lora_alpha=1, target_modules=["lm_head"])
    adapted = get_peft_model(LlamaForCausalLM.from_pretrained(folder), lora).requires_grad_(False)
    head = adapted.base_model.model.lm_head
    head.lora_A.default.weight.zero_()[0, WORDS.index("▁w0")] = 1
    head.lora_B.default.weight.zero_()[WORDS.index("▁w3"), 0] = 5
    adapted.save_pretrained(tmp_path / "adapter", save_embedding_layers=False)
    assert runner(tmp_path / "adapter").complete([request("w0")])[0].choices == [Choice(" w3")]


def test_rewriting_a_checkpoint_does_not_reach_a_loaded_model(folder):
    model = runner(folder)
    with (folder / "model.safetensors").open("r+b") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        file.write(bytes(size))
    assert model.complete([request("w2")])[0].choices == [Choice(" w3")]


def test_a_models_own_code_runs_only_when_trusted_and_never_prints(folder, tmp_path, capfd):
    config = json.loads((folder / "config.json").read_text())
    classes = {"AutoConfig": "own.OwnConfig", "AutoModelForCausalLM": "own.Own"}
    (folder / "config.json").write_text(
        json.dumps(config | {"model_type": "own", "auto_map": classes})
    )
    (folder / "own.py").write_text(
        "from transformers import LlamaConfig, LlamaForCausalLM\n"
        "print('own code ran', flush=True)\n"
        "class OwnConfig(LlamaConfig):\n    model_type = 'own'\n"
        "class Own(LlamaForCausalLM):\n    config_class = OwnConfig\n"
    )
    with pytest.raises(ModelError, match="--trust-remote-code"):
        open_backend(Model(name=str(folder), backend="hf")).start()
    assert "own code ran" not in "".join(capfd.readouterr())

    trusting = Loading(trust_remote_code=True)
    backend = open_backend(Model(name=str(folder), backend="hf", loading=trusting))
    backend.start()
    assert backend.complete([request("w2")])[0].choices == [Choice(" w3")]
    output, errors = capfd.readouterr()
    assert not output
    assert "own code ran" in errors

    shutil.copy(folder / "model.safetensors", tmp_path / "next")
    (tmp_path / "next").replace(folder / "model.safetensors")
    with pytest.raises(ModelError, match="changed while they were being read"):
        backend.start()


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A Hub that refuses every request, with the status and code in its `refusal`."""

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(server.refusal[0])
            self.send_header("X-Error-Code", server.refusal[1])
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("refusal", "error", "message"),
    [
        ((403, "GatedRepo"), ModelError, "org/m is gated"),
        ((404, "RepoNotFound"), InputError, "neither a folder nor a model"),
        ((404, "RevisionNotFound"), InputError, "has no revision 'v1'"),
    ],
)
def test_the_hubs_refusal_is_explained(hub, refusal, error, message):
    hub.refusal = refusal
    with pytest.raises(error, match=message):
        open_backend(Model(name="org/m", backend="hf", revision="v1")).content()


def test_a_hub_model_is_pinned_by_its_commit_even_offline(hub, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    (cached := tmp_path / "cache/models--org--m/refs").mkdir(parents=True)
    contents = set()
    for commit in "a" * 40, "b" * 40:
        shutil.copytree(folder, cached.parent / "snapshots" / commit)
        (cached / "main").write_text(commit)
        model = Model(name="org/m", backend="hf")
        assert find_weights(model).base.commit == commit
        contents.add(open_backend(model).content())
    assert len(contents) == 2


def test_vllm_gets_our_settings_and_its_outputs_become_replies(folder, monkeypatch):
    """Over a stand-in for the library, which needs a GPU. The tokenizer is real."""
    engine = Mock(**{"llm_engine.model_config.max_model_len": 7})
    library = Mock(LLM=Mock(return_value=engine), SamplingParams=dict)
    for name in "vllm", "vllm.lora", "vllm.lora.request":
        monkeypatch.setitem(sys.modules, name, library)
    model = Model(name=str(folder), backend="vllm", loading=Loading(tp=2))
    loaded = VllmRunner(find_weights(model), model.loading)
    loaded.load()
    given = library.LLM.call_args.kwargs
    names = "model", "enable_prefix_caching", "tensor_parallel_size", "trust_remote_code"
    assert [given[name] for name in names] == [str(folder), True, 2, False]

    w0, w1, w2, end = map(WORDS.index, ["▁w0", "▁w1", "▁w2", "</s>"])
    endings = [([w1, end], "stop", None), ([w1, w2], "stop", " w2"), ([w1, w2], "length", None)]
    outputs = [Mock(token_ids=t, finish_reason=f, stop_reason=s) for t, f, s in endings]
    engine.generate.return_value = [Mock(outputs=outputs[:2]), Mock(outputs=outputs[2:])]
    drawn, greedy = loaded.complete([request("w0", " w2", choices=2, temperature=1), request("w0")])
    prompts, settings = engine.generate.call_args.args
    assert prompts == [{"prompt_token_ids": [1, w0]}] * 2
    assert settings == [
        {"n": 2, "stop": [" w2"], "temperature": 1, "top_p": 0.95, "max_tokens": 5},
        {"n": 1, "stop": [], "temperature": 0, "max_tokens": 5},
    ]
    assert (drawn.choices, drawn.usage) == ([Choice(" w1")] * 2, Usage(2, 4))
    assert greedy.choices == [Choice(" w1 w2", "length")]
