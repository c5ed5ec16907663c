from steelyard.suites.code.inputgen.model_seeds import inputs_in


def test_only_calls_on_literals_are_read():
    reply = """Try these:
        f([1, (2, 3)], 'a')  # nested
        1. `f(-1.5, None)`
        assert f({'k': True}) == 3
        f(print('run'))
        f([0] * 9)
        f(x=1)
        f({1, 2})
        f(1e999)
        f([1, 2
    """
    assert inputs_in(reply, "f") == [[[1, [2, 3]], "a"], [-1.5, None], [{"k": True}]]
