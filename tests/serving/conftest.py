import pytest

from penchant.dataset import Dataset, Holdout
from penchant.dataset.split import split_events
from penchant.models.als import ImplicitALS
from penchant.models.aspects import AspectModel
from penchant.models.bmf import BiasedMF
from penchant.models.neighbours import ItemNeighbours
from penchant.preference import fit_preferences
from penchant.schemas.evaluation import SplitSettings
from penchant.schemas.network import NetworkSettings
from penchant.serving.blend import fit_blend
from penchant.serving.bundle import Models
from penchant.serving.recommender import Recommender
from penchant.simulate import simulate_shop


def _fit_models(events, items=None, users=None, network=False):
    dataset = Dataset.of(events, items, users)
    als = ImplicitALS(16, alpha=5, regularization=20).fit(dataset)
    aspects = AspectModel(6, iterations=20).fit(dataset)
    bmf = BiasedMF(sweeps=20).fit(dataset) if dataset.scale else None
    preferences = network and fit_preferences(dataset, bmf, aspects, als, NetworkSettings(), 0)
    return Models(dataset, als, aspects, ItemNeighbours().fit(dataset), bmf, preferences or None)


@pytest.fixture(scope="session")
def fit_models():
    return _fit_models


@pytest.fixture(scope="session")
def shop():
    return simulate_shop(events=40_000, seed=1)


@pytest.fixture(scope="session")
def split(shop):
    return split_events(shop.events, SplitSettings(), seed=0)


@pytest.fixture(scope="session")
def trained(shop, split):
    """Models of the train events, and the validation events."""
    models = _fit_models(split.train, shop.items, shop.users, network=True)
    return models, Holdout.of(split.validation, models.dataset)


@pytest.fixture(scope="session")
def recommender(shop, split, trained):
    """With a blend from the train events' models, over models of all events before the test."""
    models = _fit_models(split.before_test, shop.items, shop.users, network=True)
    return Recommender(models, fit_blend(*trained))


@pytest.fixture(scope="session")
def owned(recommender):
    dataset = recommender.models.dataset
    return dataset.with_ids(dataset.pairs)
