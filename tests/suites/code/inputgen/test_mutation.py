from random import Random

from steelyard.suites.code.inputgen.mutation import Mutator
from steelyard.suites.code.tasks import Task


def mutants(seeds, contract="", prompt=""):
    rng = Random(0)
    mutator = Mutator(Task("T/1", prompt, "f", "", contract, 0, seeds, []), seeds, rng)
    found = list(seeds)
    for _ in range(1500):
        found.append(mutator.mutant(rng.choice(rng.choice((seeds, found)))))
    assert all(map(mutator.admits, found))
    return found


def test_without_a_contract_every_place_keeps_its_types():
    seeds = [
        [[["a", 1], ["b", 2]], {"on": True, "at": 0.5}, []],
        [[], {"on": False, "at": 2.0}, []],
    ]
    before = repr(seeds)
    for pairs, record, unknown in mutants(seeds):
        assert all(list(map(type, pair)) == [str, int] for pair in pairs)
        assert {key: type(value) for key, value in record.items()} == {"on": bool, "at": float}
        assert unknown == []
    assert repr(seeds) == before


def test_a_contract_that_names_float_lets_integers_become_floats():
    def types(contract):
        return {type(x) for (x,) in mutants([[3]], contract)}

    assert types("assert type(x) in (int, float)") == {int, float}
    assert types("assert x > 0") == {int}


def test_sizes_run_from_empty_to_large():
    sizes = {len(items) for (items,) in mutants([[[1, 2, 3]]])}
    assert {0, 1, 2} <= sizes
    assert max(sizes) > 50


def test_constants_in_the_prompt_are_tried():
    assert {4710, 4711, 4712} <= {x for (x,) in mutants([[1]], prompt="# up to 4711\n")}
    assert any("magic" in text for (text,) in mutants([["a b"]], prompt="# unless 'magic'\n"))
