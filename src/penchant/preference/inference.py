"""The posterior of preference, sampled once for each distinct context."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.special import logit

from penchant.bayesnet import Network, Records, exact_posterior, gibbs
from penchant.bayesnet.elimination import TooDenseError
from penchant.bayesnet.query import LARGEST_GAP
from penchant.dataset import Dataset
from penchant.models.als import ImplicitALS
from penchant.models.aspects import AspectModel
from penchant.models.bmf import BiasedMF
from penchant.preference.design import insert_preference, learn_edges
from penchant.preference.fitting import Fitted, fit_candidates
from penchant.preference.imputation import Imputation, impute
from penchant.preference.model import Posterior, PreferenceModel
from penchant.preference.variables import PREFERENCE, YES
from penchant.schemas.network import NetworkSettings


def infer(
    imputation: Imputation, fitted: Fitted, settings: NetworkSettings, seed: int = 0
) -> PreferenceModel:
    network, layout = fitted.network, imputation.training.layout
    contexts = _every_context(network)
    estimate = gibbs(
        network, [PREFERENCE], contexts, sweeps=settings.sweeps, chains=settings.chains, seed=seed
    )[PREFERENCE]
    liking = estimate.probabilities[:, YES]
    checks: dict[str, object] = {
        "distinct_evidence": len(contexts),
        "r_hat": float(estimate.r_hat.max()),
        "monte_carlo_error": float(estimate.error.max()),
    }
    with suppress(TooDenseError):
        exact = exact_posterior(network, PREFERENCE, contexts)[:, YES]
        gaps = np.abs(liking - exact)
        liking = np.where(gaps > LARGEST_GAP, exact, liking)
        outcome = layout.outcomes[0]
        given = exact_posterior(network, PREFERENCE, {outcome.name: outcome.states})[:, YES]
        checks |= {
            "gap_to_exact": float(gaps.max()),
            "exact_answers": int((gaps > LARGEST_GAP).sum()),
            "liking_given_outcome": dict(zip(outcome.states, given.tolist(), strict=True)),
        }
    posterior = Posterior(settings=settings, seed=seed, context_odds=logit(liking).tolist())
    fitted = replace(fitted, diagnostics=fitted.diagnostics.model_copy(update=checks))
    model = PreferenceModel(fitted, layout, imputation.profiles, posterior)
    return model.calibrated(posterior.calibration)


def fit_preferences(
    dataset: Dataset,
    bmf: BiasedMF | None = None,
    aspects: AspectModel | None = None,
    als: ImplicitALS | None = None,
    settings: NetworkSettings | None = None,
    seed: int = 0,
) -> PreferenceModel:
    """All the stages in one call."""
    settings = settings or NetworkSettings()
    imputation = impute(dataset, bmf, aspects, als, settings, seed)
    training = imputation.training
    candidates = insert_preference(training, learn_edges(training, settings), settings)
    return infer(imputation, fit_candidates(training, candidates), settings, seed)


def _every_context(network: Network) -> Records:
    """Each combination of the latent's parents, where any of them may be unknown."""
    states = {name: network.states[name] for name in network.graph.parents[PREFERENCE]}
    grid = np.indices([len(each) + 1 for each in states.values()], np.int16).reshape(
        len(states), -1
    )
    return Records(states, dict(zip(states, grid - 1, strict=True)), np.ones(grid.shape[1]))
