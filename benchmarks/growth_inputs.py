"""The files that growth.py times features on, at any scale."""

import json
import random

from measuring import write_rows

ITEMS, SAMPLES, PAIRS, ROUNDS = 6000, 600, 50, 5
FEW = 3
"""Of tasks and pairs, for the features that take a while over each."""

JOBS = """
import random
from steelyard import Benchmark, Dataset, Item, ItemResult, Metric, Summary, outcomes

def old(text): return len(text.split()) + (len(text) %% 3 == 0)
def new(text): return len(text.split()) + (len(text) %% 5 == 0)

def score(request):
    return ItemResult(metrics={"error": abs(request.candidate.value - request.item.reference)})

def reduce(request):
    errors = [item.result.metrics["error"] for item in outcomes(request)]
    return Summary(metrics={"error": sum(errors) / len(errors)})

def items():
    chance = random.Random(1)
    sizes = enumerate(chance.randrange(1, 60) for _ in range(%d))
    return [Item(f"t{n}", "wörd " * size, size + n %% 7 / 8, [f"g{n %% 40}"]) for n, size in sizes]

benchmark = Benchmark(
    name=%r, dataset=Dataset("words", items()), evaluator=score, reducer=reduce,
    metrics=[Metric("error", "lower", %r)],
)
"""
SORTS = [
    "def f(x):\n    return sorted(x, key=lambda n: sum(range(9)) * 0 + n)\n",
    "def f(x):\n    return sorted(x, key=lambda n: n)\n",
    "def f(x):\n    return sorted(x)\n",
]
"""The slowest first."""


def write_inputs(folder, scale):
    _own_benchmark(folder, scale)
    _code(folder, scale)
    _corpus(folder / "corpus", PAIRS * scale)
    _corpus(folder / "few-pairs", FEW * scale)
    task = {
        "expectedSignature": {"functionName": "f", "parameterTypes": ["int"]},
        "testCases": [{"input": [-n], "expected": n} for n in range(5)],
    }
    tasks = [{"id": f"t{n}", "prompt": f"{n}: a magnitude.", **task} for n in range(FEW * scale)]
    (folder / "pair-tasks.json").write_text(json.dumps({"tasks": tasks}))


def reply_to(prompt):
    if "Write it in JavaScript" in prompt:
        return "```javascript\nconst f = n => Math.abs(n);\n```"
    body = "abs" if "Write it in Python" in prompt else "sorted"
    return f"Sure.\n```python\ndef f(x):\n    return {body}(x)\n```\nAnswer: 1"


def _own_benchmark(folder, scale):
    (folder / "jobs.py").write_text(JOBS % (ITEMS * scale, "words", "error"))
    (folder / "unpaired.py").write_text(JOBS % (ITEMS * scale, "unpaired", None))
    lines = (f'r{n};"some text; {n}";{n % 9}\r\n' for n in range(ITEMS * scale))
    (folder / "rows.csv").write_text("id;input;reference\r\n" + "".join(lines))


def _code(folder, scale):
    chance = random.Random(2)
    ids = [f"T/{n}" for n in range(SAMPLES * scale // 20)]
    few = ids[: FEW * scale]

    def inputs(count):
        return [[chance.sample(range(99), 9)] for _ in range(count)]

    def write_samples(name, pairs):
        write_rows(folder / name, ({"task_id": id, "solution": text} for id, text in pairs))

    tasks = [
        {
            "task_id": id,
            "prompt": f"# {id}\ndef f(x):\n",
            "entry_point": "f",
            "canonical_solution": "    return sorted(x)\n",
            "base_input": inputs(5),
            "plus_input": inputs(50),
        }
        for id in ids
    ]
    write_rows(folder / "tasks.jsonl", tasks)
    write_rows(folder / "few-tasks.jsonl", tasks[: len(few)])
    programs = [
        (id, f"def f(x):\n    y = {k}\n    return sorted(x)[:{8 + k}]\n")
        for id in ids
        for k in range(20)
    ]
    write_samples("samples.jsonl", programs)
    write_samples("replies.jsonl", ((id, f"Sure.\n```python\n{t}```\nDone.") for id, t in programs))
    write_samples("sorts.jsonl", ((id, text) for id in few for text in SORTS * 4))
    heavy = {"entry_point": "f", "reference": SORTS, "scores": [30, 60, 100]}
    write_rows(
        folder / "heavy.jsonl",
        (
            {"task_id": id, "pe_input": json.dumps([[chance.sample(range(10**6), 5000)]]), **heavy}
            for id in few
        ),
    )


def _corpus(folder, size):
    folder.mkdir()
    pairs = []
    for n in range(size):
        (folder / f"{n}.py").write_text(f"def f(x):\n    return abs(x) + {n}\n")
        (folder / f"{n}.js").write_text(f"function f(x) {{\n  return Math.abs(x) + {n};\n}}\n")
        pairs.append(
            {
                "name": f"p{n}",
                "pythonFile": f"{n}.py",
                "javascriptFile": f"{n}.js",
                "calls": [{"function": "f", "inputs": [[-3], [4]]}],
                "questions": [{"question": "What is f(0)?", "answer": n}],
            }
        )
    (folder / "manifest.json").write_text(json.dumps({"benchmarks": pairs}))
