"""The search for settings, on a simulated shop and on planted segments."""

import json

import numpy as np
import polars as pl
import pytest

from penchant.dataset import Dataset, Holdout
from penchant.evaluation.search import tune_als, tune_aspects
from penchant.schemas.als import ALSSettings
from penchant.schemas.aspects import AspectSettings
from penchant.simulate import simulate_shop

EVENTS = simulate_shop(12_000).events
TRAIN = Dataset.of(EVENTS.head(10_000))
VALIDATION = Holdout.of(EVENTS.slice(10_000), TRAIN)

both = pytest.mark.parametrize(
    ("tune", "section"), [(tune_als, ALSSettings), (tune_aspects, AspectSettings)]
)


@both
@pytest.mark.parametrize("trials", [1, 3, 12])
def test_everything_is_chosen_within_the_budget(tune, section, trials):
    tuned = tune(TRAIN, VALIDATION, section(), trials, 0)
    chosen = tuned.settings.model_dump()
    assert None not in chosen.values()
    assert min(trials, 4) <= len(tuned.trials) <= trials
    (kept,) = (
        each for each in tuned.trials if each.items() - chosen.items() == {("score", each["score"])}
    )
    assert kept["score"] >= tuned.trials[0]["score"]
    assert json.loads(json.dumps(tuned.trials)) == tuned.trials
    assert tuned == tune(TRAIN, VALIDATION, section(), trials, 0)


@pytest.mark.parametrize(
    ("tune", "settings"),
    [
        (tune_als, ALSSettings(alpha=0, factors=7)),
        (tune_als, ALSSettings(regularization=3.14159, factors=7)),
        (tune_aspects, AspectSettings(aspects=3, smoothing=0)),
    ],
)
def test_a_given_setting_is_never_tuned(tune, settings):
    tuned, given = tune(TRAIN, VALIDATION, settings, 12, 0), settings.model_dump(exclude_none=True)
    assert given.items() <= tuned.settings.model_dump().items()
    assert tuned.trials
    assert not any(given.keys() & each.keys() for each in tuned.trials)


def test_with_everything_given_nothing_is_fitted():
    settings = ALSSettings(factors=4, alpha=1, regularization=1)
    tuned = tune_als(TRAIN, VALIDATION, settings, 12, 0)
    assert (tuned.settings, tuned.trials) == (settings, [])


@both
@pytest.mark.parametrize(("trained", "held"), [(5, 0), (10_000, 0), (10_000, 20)])
def test_too_little_validation_gives_defaults(tune, section, trained, held):
    train = Dataset.of(EVENTS.head(trained))
    tuned = tune(train, Holdout.of(EVENTS.slice(trained, held), train), section(), 12, 0)
    assert None not in tuned.settings.model_dump().values()
    assert not tuned.trials


def test_the_number_of_planted_segments_is_found():
    random = np.random.default_rng(0)
    same_group = np.arange(800)[:, None] % 4 == np.arange(200) % 4
    users, items = np.nonzero(same_group & (random.random(same_group.shape) < 0.25))
    events = pl.DataFrame({"user_id": users, "item_id": items})
    held = random.random(len(users)) < 0.2
    train = Dataset.of(events.filter(~held))
    validation = Holdout.of(events.filter(held), train)
    assert tune_aspects(train, validation, AspectSettings(), 12, 0).settings.aspects == 4
