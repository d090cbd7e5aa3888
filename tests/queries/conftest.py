import pytest

import penchant


@pytest.fixture(scope="session")
def model(lake):
    return penchant.load(lake)


@pytest.fixture(scope="session")
def live(model):
    """The recommender that made the version's tables."""
    return model.published.live.recommender()


@pytest.fixture(scope="session")
def dataset(live):
    return live.models.dataset


@pytest.fixture(scope="session")
def users(dataset):
    """Some customers with a history, not in order of id."""
    return dataset.users.at(dataset.pairs["user"].unique()).to_list()[40:10:-3]


@pytest.fixture(scope="session")
def items(live):
    return live.eligible.to_list()


@pytest.fixture
def ask(cli, lake):
    return lambda *arguments: cli(*arguments, "--lake", lake)
