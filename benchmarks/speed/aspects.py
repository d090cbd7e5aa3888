"""An EM iteration beside scikit-learn's NMF with KL loss."""

import warnings
from collections.abc import Iterator
from functools import partial
from statistics import fmean, median

import scipy.sparse

from benchmarks import matrices
from benchmarks.results import Result
from benchmarks.timing import iteration_costs, per_iteration
from penchant.dataset import Dataset
from penchant.models.aspects import LITERAL, AspectModel

ASPECTS = 16
OUR_ITERATIONS, PEER_ITERATIONS = 20, (1, 4)


def ours(dataset: Dataset, runs: int, **keywords) -> float:
    model = AspectModel(ASPECTS, **keywords | {"iterations": OUR_ITERATIONS, "tolerance": 0})
    return median(fmean(iteration_costs(partial(model.fit, dataset))) for _ in range(runs))


def scikit_learn(purchases: scipy.sparse.csr_matrix, iterations: int) -> None:
    from sklearn.decomposition import NMF

    model = NMF(ASPECTS, init="random", solver="mu", beta_loss="kullback-leibler", tol=0)
    with warnings.catch_warnings(action="ignore"):
        model.set_params(max_iter=iterations, random_state=0).fit(purchases)


def beside_peer(name: str, runs: int) -> Result:
    purchases = matrices.matrix(name)
    dataset = Dataset.of(purchases)
    default, literal = ours(dataset, runs), ours(dataset, runs, **LITERAL)
    peer = per_iteration(partial(scikit_learn, purchases), PEER_ITERATIONS, runs)
    ratio = peer / max(default, literal)
    return Result(
        f"Aspect model, an EM iteration, {matrices.label(name)}",
        f"{1e3 * default:.3g} ms, literal {1e3 * literal:.3g} ms: {ratio:.0f}x",
        f"scikit-learn {1e3 * peer:,.4g} ms",
        "10x",
        ratio >= 10,
    )


def measure(runs: int) -> Iterator[Result]:
    beside_peer("dense 100k", 1)  # so that no import or compilation is timed
    for name in matrices.names():
        yield beside_peer(name, runs)
