"""The subflows that fit models and choose their settings."""

from pathlib import Path

from prefect import flow
from prefect.runtime import flow_run

from penchant.evaluation.tuning import Tuning
from penchant.lake.versions import Version
from penchant.schemas.settings import Settings
from penchant.tasks.data import Cuts
from penchant.tasks.models import Fitted, find_neighbours, train_als, train_aspects, train_bmf
from penchant.tasks.network import fit_cpts, impute, infer, insert_latent, learn_structure
from penchant.tasks.stage import log
from penchant.tasks.tuning import blend, calibrate, recall_tuning, tune_als, tune_aspects


def _named_after_its_events() -> str:
    return f"fit on {flow_run.parameters['events'].name.rpartition('-')[0]}"


@flow(name="fit models", flow_run_name=_named_after_its_events, validate_parameters=False)
def fit_models(events: Path, settings: Settings) -> Fitted:
    """Fit every model on one cut of the events."""
    log.info("Models: %s", flow_run.name)
    bmf = train_bmf(events, settings)
    aspects = train_aspects(events, settings)
    als = train_als(events, settings)
    neighbours = find_neighbours(events, settings)

    imputed = impute(events, bmf, aspects, als, settings)
    structure = learn_structure(imputed, settings)
    candidates = insert_latent(imputed, structure, settings)
    cpts = fit_cpts(imputed, candidates, settings)
    preferences = infer(imputed, cpts, settings)
    return Fitted(events, als, aspects, neighbours, bmf, preferences)


@flow(name="tune", flow_run_name="tune", validate_parameters=False)
def tune(cuts: Cuts, settings: Settings, current: Version | None) -> Tuning:
    """Fit on train and score on validation, unless the current version's choices still hold."""
    tuning = recall_tuning(cuts, settings, current)
    if tuning.suits(settings):
        return tuning
    tuning = tune_aspects(cuts, settings, tune_als(cuts, settings, tuning))
    settings = tuning.applied_to(settings)
    models = fit_models(cuts.train, settings)
    return blend(models, cuts, settings, calibrate(models, cuts, settings, tuning))
