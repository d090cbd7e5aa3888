"""One question put to a network."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from penchant.bayesnet.elimination import TooDenseError
from penchant.bayesnet.exact import exact_posterior
from penchant.bayesnet.gibbs import SWEEPS, gibbs
from penchant.bayesnet.network import Network

LARGEST_GAP = 0.01
# A short run whose Monte Carlo error is this small needs no longer one.
SMALL_ERROR = 0.001


@dataclass(frozen=True)
class Answer:
    probabilities: dict[str, float]
    error: float
    """The largest Monte Carlo standard error among the states; 0 for an exact answer."""
    r_hat: float
    method: str
    """`gibbs`, or `exact` where the sampler strayed from the exact answer and that is given."""


def query(
    network: Network, target: str, given: Mapping[str, object] | None = None, seed: int = 0
) -> Answer:
    """The target's posterior by Gibbs sampling, checked by elimination where that is feasible."""
    evidence = network.evidence({name: [state] for name, state in (given or {}).items()})
    try:
        exact = exact_posterior(network, target, evidence)[0]
    except TooDenseError:
        exact = None
    for sweeps in (SWEEPS // 40, SWEEPS // 5, SWEEPS):
        estimate = gibbs(network, [target], evidence, sweeps=sweeps, seed=seed)[target]
        if estimate.error[0] <= SMALL_ERROR:
            break
    found, error, method = estimate.probabilities[0], float(estimate.error[0]), "gibbs"
    if exact is not None and np.abs(found - exact).max() > LARGEST_GAP:
        found, error, method = exact, 0.0, "exact"
    probabilities = dict(zip(network.states[target], found.tolist(), strict=True))
    return Answer(probabilities, error, float(estimate.r_hat[0]), method)
