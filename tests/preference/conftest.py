from types import SimpleNamespace

import pytest

from benchmarks.preference_fits import fit_all
from penchant.dataset import Dataset, Holdout
from penchant.simulate import simulate_shop


@pytest.fixture(scope="session")
def shop():
    return simulate_shop(events=30_000, seed=1)


@pytest.fixture(scope="session", params=["mixed", "purchases"])
def fit(request, shop):
    """The models of a simulated shop's first four fifths, with or without its ratings."""
    events = shop.events if request.param == "mixed" else shop.events.drop("rating")
    cut = events.height * 4 // 5
    dataset = Dataset.of(events[:cut], shop.items, shop.users)
    holdout = Holdout.of(events[cut:], dataset)
    return SimpleNamespace(dataset=dataset, holdout=holdout, **fit_all(dataset)._asdict())
