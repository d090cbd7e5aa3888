"""The nightly flow."""

from pathlib import Path

from prefect import flow

from penchant.evaluation.tuning import incumbent
from penchant.flows.fitting import fit_models, tune
from penchant.flows.running import ending, notify, open_night
from penchant.operations.plan import Outcome, Plan, last_good_night
from penchant.schemas.overrides import Overrides
from penchant.schemas.settings import Settings
from penchant.tasks.data import ingest, split, validate
from penchant.tasks.evaluation import evaluate, look_back, measure_unrated
from penchant.tasks.lists import recommend
from penchant.tasks.models import match_segments
from penchant.tasks.release import Draft, gate, publish, report


@flow(name="penchant", on_failure=[notify], on_crashed=[notify])
def nightly(
    config: Path | None = None,
    lake: str | Path | None = None,
    overrides: Overrides | None = None,
    promote: bool = False,
) -> Outcome:
    """Turn tonight's exports into a version, and promote it if it passes the gate.

    Args:
        config: The settings file. Default: penchant.toml in the working folder.
        lake: The lake's folder or s3:// address. Default: the settings' one.
        overrides: Settings for this run alone; a field left empty changes nothing. Overriding
            anything but the sources makes the run an experiment.
        promote: Promote an experiment too, if it passes the gate.
    """
    with open_night(config, lake, overrides) as (settings, experiment):
        current = last_good_night(settings)
        clean = validate(ingest(settings), settings, current)
        plan = Plan.of(clean, settings, current, experiment, promote)
        version = plan.made_already() or _make_version(clean, plan, settings)
        return ending(publish(version, plan, settings))


def _make_version(clean: Path, plan: Plan, settings: Settings) -> Draft:
    cuts = split(clean, settings)
    tuning = tune(cuts, settings, plan.current)
    settings = tuning.applied_to(settings)

    evaluated = fit_models(cuts.before_test, settings)
    theirs = incumbent(plan.current, settings, tuning)
    rival = (fit_models(cuts.before_test, theirs.settings), theirs.tuning) if theirs else None
    evaluation = evaluate(evaluated, tuning, rival, cuts, settings)
    unrated = measure_unrated(evaluated, cuts, settings)

    models = match_segments(fit_models(cuts.everything, settings), plan.current, settings)
    outputs = recommend(models, tuning, plan, settings)
    hindsight = look_back(cuts.everything, plan.current)
    verdict = gate(outputs, models, evaluation, {"unrated": unrated, **hindsight}, plan, settings)
    return report(outputs, models, tuning, verdict, plan, settings)
