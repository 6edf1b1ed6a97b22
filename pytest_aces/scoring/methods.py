"""The built-in methods, by the name that ``--aces-method`` takes."""

from pytest_aces.scoring.aces import aces_c, aces_o
from pytest_aces.scoring.auto import auto
from pytest_aces.scoring.baselines import b4, codet, vote
from pytest_aces.scoring.evidence import Method

METHODS: dict[str, Method] = {
    "auto": auto,
    "aces-c": aces_c,
    "aces-o": aces_o,
    "vote": vote,
    "codet": codet,
    "b4": b4,
}
