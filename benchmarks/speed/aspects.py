"""An EM iteration beside scikit-learn's NMF with KL loss."""

import warnings
from collections.abc import Iterator
from functools import partial

import scipy.sparse

from benchmarks import matrices
from benchmarks.results import Result
from benchmarks.timing import per_iteration
from penchant.dataset import Dataset
from penchant.models.aspects import LITERAL, AspectModel

ASPECTS = 16
OUR_ITERATIONS, PEER_ITERATIONS = (2, 42), (1, 4)


def ours(dataset: Dataset, iterations: int, /, **keywords) -> None:
    AspectModel(ASPECTS, **keywords | {"iterations": iterations, "tolerance": 0}).fit(dataset)


def scikit_learn(purchases: scipy.sparse.csr_matrix, iterations: int) -> None:
    from sklearn.decomposition import NMF

    model = NMF(ASPECTS, init="random", solver="mu", beta_loss="kullback-leibler", tol=0)
    with warnings.catch_warnings(action="ignore"):
        model.set_params(max_iter=iterations, random_state=0).fit(purchases)


def beside_peer(name: str, runs: int) -> Result:
    purchases = matrices.matrix(name)
    dataset = Dataset.of(purchases)
    default = per_iteration(partial(ours, dataset), OUR_ITERATIONS, runs)
    literal = per_iteration(partial(ours, dataset, **LITERAL), OUR_ITERATIONS, runs)
    peer = per_iteration(partial(scikit_learn, purchases), PEER_ITERATIONS, runs)
    ratio = peer / max(default, literal)
    return Result(
        f"Aspect model, an EM iteration, {matrices.label(name)}",
        f"{1e3 * default:.3g} ms, literal {1e3 * literal:.3g} ms: {ratio:.0f}x",
        f"scikit-learn {1e3 * peer:.3g} ms",
        "10x",
        ratio >= 10,
    )


def measure(runs: int) -> Iterator[Result]:
    beside_peer("dense 100k", 1)  # so that no import or compilation is timed
    for name in matrices.names():
        yield beside_peer(name, runs)
