"""Rank candidates and doubt tests, given only what happened when they ran.

>>> ranking = rank(Evidence.of([[1, 1, 0], [1, 1, 0], [1, 0, 0]]))
>>> ranking.ranks.tolist()
[1, 1, 3]
"""

from pytest_aces.scoring.aces import loo_auc
from pytest_aces.scoring.evidence import Evidence, Method, Scores
from pytest_aces.scoring.methods import METHODS
from pytest_aces.scoring.ranking import Ranking, rank

__all__ = ["METHODS", "Evidence", "Method", "Ranking", "Scores", "loo_auc", "rank"]
