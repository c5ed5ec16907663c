import pytest
from support.jobs import DOUBLE, SCORING, doubling

from steelyard import api, evaluate, operations
from steelyard.server.place import open_venue


@pytest.mark.parametrize(("items", "most"), [([], None), ([], 6), (["i1", "i3"], 5)])
def test_evidence_is_whole_across_pages(module, monkeypatch, items, most):
    jobs = module(SCORING, DOUBLE)
    evaluation = evaluate(doubling(jobs), jobs.double, repeats=3, workers=1)
    monkeypatch.setattr(operations, "MAX_EVIDENCE", 2)
    with open_venue() as venue:
        found = api.evidence_from(venue, operations.GetEvidence(evaluation.id, items), most)
        got = [(each["id"], each["repeat"], each["candidate"]["value"]) for each in found]
    every = [(f"i{n}", repeat, 2 * n) for n in range(4) for repeat in range(3)]
    assert got == [each for each in every if not items or each[0] in items][:most]
