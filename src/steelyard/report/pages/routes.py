"""The page at each address."""

from collections.abc import Callable
from typing import Any

from steelyard.report.model import Report
from steelyard.report.pages import addresses as at
from steelyard.report.pages.comparison import comparison_page
from steelyard.report.pages.evaluation import evaluation_page
from steelyard.report.pages.history import history_page
from steelyard.report.pages.item import item_page, item_pair_page
from steelyard.report.pages.leaderboard import leaderboard_page
from steelyard.report.pages.listings import benchmarks_page, evaluations_page
from steelyard.report.pages.site import Site

PAGES: dict[type[at.Address], Callable[[Site, Any], Report]] = {
    at.BenchmarksAt: benchmarks_page,
    at.EvaluationsAt: evaluations_page,
    at.LeaderboardAt: leaderboard_page,
    at.HistoryAt: history_page,
    at.EvaluationAt: evaluation_page,
    at.ItemAt: item_page,
    at.ComparisonAt: comparison_page,
    at.ItemPairAt: item_pair_page,
}


def page_at(site: Site, address: at.Address) -> Report:
    return PAGES[type(address)](site, address)
