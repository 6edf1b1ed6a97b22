"""The built-in methods, by the name that ``--aces-method`` takes."""

from pytest_aces.scoring.aces import aces_c, aces_o
from pytest_aces.scoring.auto import auto
from pytest_aces.scoring.bace import bace
from pytest_aces.scoring.baselines import b4, codet, vote
from pytest_aces.scoring.ds3 import aces_ds3
from pytest_aces.scoring.evidence import Method

METHODS: dict[str, Method] = {
    "auto": auto,
    "aces-c": aces_c,
    "aces-o": aces_o,
    "aces-ds3": aces_ds3,
    "bace": bace,
    "vote": vote,
    "codet": codet,
    "b4": b4,
}
