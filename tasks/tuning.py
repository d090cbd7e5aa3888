"""Choosing settings, calibration and blend on the validation events."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from penchant.evaluation import search
from penchant.evaluation.tuning import TUNING, Choice, Extent, Tuning, recall, settings_fingerprint
from penchant.lake.files import read_json, write_json
from penchant.lake.versions import Version
from penchant.preference import PreferenceModel
from penchant.preference import calibrate as fit_calibration
from penchant.schemas.settings import Settings
from penchant.serving.blend import fit_blend
from penchant.tasks.data import Cuts
from penchant.tasks.models import Fitted
from penchant.tasks.stage import built, load_dataset, log, stage


@stage("recall tuning")
def recall_tuning(cuts: Cuts, settings: Settings, current: Version | None) -> Tuning:
    tuning = recall(
        current, Extent.of(load_dataset(cuts.train)), cuts.description()["method"], settings
    )
    if tuning.choices:
        log.info("  The data has moved little, so the current version's choices are reused.")
    return tuning


@stage("tune ALS", percent_done=25)
def tune_als(cuts: Cuts, settings: Settings, tuning: Tuning) -> Tuning:
    return _with_choice("als", search.tune_als, cuts, settings, tuning)


@stage("tune aspect model", percent_done=30)
def tune_aspects(cuts: Cuts, settings: Settings, tuning: Tuning) -> Tuning:
    return _with_choice("aspects", search.tune_aspects, cuts, settings, tuning)


@stage("calibrate")
def calibrate(models: Fitted, cuts: Cuts, settings: Settings, tuning: Tuning) -> Tuning:
    def make() -> object:
        return fit_calibration(PreferenceModel.load(models.preferences), cuts.validation())

    calibration = _recorded(settings, "calibration", [models.preferences], make)
    return Tuning(**dict(tuning) | {"calibration": calibration})


@stage("fit blend", percent_done=45)
def blend(models: Fitted, cuts: Cuts, settings: Settings, tuning: Tuning) -> Tuning:
    def make() -> object:
        return fit_blend(models.load(tuning), cuts.validation(), settings.lists, settings.seed)

    weights = _recorded(settings, "blend", [models, settings.lists], make)
    return Tuning(**dict(tuning) | {"blend": weights, "fitted_for": settings_fingerprint(settings)})


def _with_choice(
    model: str, tune: Callable[..., search.Tuned], cuts: Cuts, settings: Settings, tuning: Tuning
) -> Tuning:
    """Search for the model's settings that neither the user nor an earlier night has chosen."""
    section, trials = getattr(tuning.applied_to(settings), model), settings.tuning.trials
    unset = [name for name, value in section if value is None]
    if not unset:
        return tuning

    def make() -> Choice:
        tuned = tune(load_dataset(cuts.train), cuts.validation(), section, trials, settings.seed)
        return Choice(values=tuned.settings.model_dump(include=set(unset)), trials=tuned.trials)

    choice = Choice(**_recorded(settings, f"tuned-{model}", [cuts.train, section, trials], make))
    choice.values |= tuning.choices.get(model, Choice()).values
    log.info("  Chose %s", ", ".join(f"{model}.{name}={choice.values[name]:g}" for name in unset))
    return tuning.model_copy(update={"choices": tuning.choices | {model: choice}})


def _recorded(
    settings: Settings, name: str, inputs: list[object], make: Callable[[], object]
) -> Any:
    def build(folder: Path) -> None:
        write_json(make(), folder / TUNING)

    return read_json(built(settings, name, inputs, build) / TUNING)
