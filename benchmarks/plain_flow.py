"""A night on ML-1M as one would write it with the peers: `python -m benchmarks.plain_flow`.

It has the same stages, each on the fastest peer for it. Where a peer would take too long, it gets
less to do than Penchant: the network is learned from a sample, and the aspects are not tuned.
"""

import json
from pathlib import Path

import great_expectations as gx
import numpy as np
import pandas as pd
import polars as pl
import pyagrum
import scipy.sparse
from implicit.cpu.als import AlternatingLeastSquares
from irspack import IALSRecommender
from matplotlib.figure import Figure
from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from sklearn.decomposition import NMF

from benchmarks import data, rating_peers
from penchant.dataset.frames import as_events
from penchant.dataset.split import TEST, TRAIN, VALIDATION, split_events
from penchant.evaluation.metrics import mean_ndcg, rmse
from penchant.schemas.evaluation import SplitSettings

SOURCE = data.FOLDER / "ml-1m"
SHAPE = (6041, 3953)
LIKED = 4
ALS_TRIALS = [
    (rank, alpha, penalty) for rank in (32, 64) for alpha in (1, 4) for penalty in (10, 30, 90)
]
ASPECTS, ASPECT_ITERATIONS = 16, 50
NETWORK_ROWS, EM_ITERATIONS, GIBBS_SWEEPS = 20_000, 5, 1000

stage = task(cache_policy=NO_CACHE)


def matrix(path: str, values: str | None = None) -> scipy.sparse.csr_matrix:
    events = pd.read_parquet(path)
    entries = events[values] if values else np.ones(len(events))
    return scipy.sparse.csr_matrix((entries, (events.user_id, events.item_id)), SHAPE, np.float32)


@stage
def ingest() -> str:
    events = pd.read_csv(SOURCE / "ratings.csv.gz").set_axis(
        ["user_id", "item_id", "rating"], axis=1
    )
    events.to_parquet("events.parquet")
    films = pd.read_csv(
        SOURCE / "movies.dat",
        sep="::",
        names=["item_id", "title", "genre"],
        engine="python",
        encoding="latin-1",
    )
    films.assign(era=films.title.str[-5:-2], genre=films.genre.str.split("|")).to_parquet(
        "items.parquet"
    )
    return "events.parquet"


@stage
def validate(path: str) -> None:
    source = gx.get_context(mode="ephemeral").data_sources.add_pandas("shop")
    whole = source.add_dataframe_asset("events").add_batch_definition_whole_dataframe("all")
    rules = [
        gx.expectations.ExpectColumnValuesToNotBeNull(column=name)
        for name in ("user_id", "item_id")
    ]
    rules.append(
        gx.expectations.ExpectColumnValuesToBeBetween(column="rating", min_value=1, max_value=5)
    )
    batch = whole.get_batch({"dataframe": pd.read_parquet(path)})
    assert batch.validate(gx.ExpectationSuite("events", expectations=rules)).success


@stage
def split(path: str) -> None:
    """Penchant's own split, so that both are scored on the same events."""
    events = pd.read_parquet(path)
    part = split_events(as_events(events), SplitSettings(), seed=0).part
    cuts = {
        "train": part == TRAIN,
        "validation": part == VALIDATION,
        "before_test": part != TEST,
        "test": part == TEST,
    }
    for name, rows in cuts.items():
        events[rows].to_parquet(f"{name}.parquet")


def fit_als(
    path: str, rank: int, alpha: float, penalty: float, epochs: int
) -> AlternatingLeastSquares:
    """irspack fits sooner, and implicit makes the lists."""
    settings = {"alpha0": 1, "reg": penalty, "nu": 0, "loss_type": "ORIGINAL", "n_threads": 2}
    fitted = IALSRecommender(matrix(path) * alpha, rank, train_epochs=epochs, **settings).learn()
    model = AlternatingLeastSquares(rank, num_threads=2)
    model.user_factors, model.item_factors = (
        fitted.get_user_embedding(),
        fitted.get_item_embedding(),
    )
    return model


def lists(model: AlternatingLeastSquares, path: str) -> pd.DataFrame:
    items, _ = model.recommend(np.arange(SHAPE[0]), matrix(path), 10)
    users, ranks = np.indices(items.shape)
    return pd.DataFrame(
        {"user_id": users.ravel(), "item_id": items.ravel(), "rank": ranks.ravel() + 1}
    )


def ndcg(listed: pd.DataFrame, held_out: str) -> float:
    liked = pl.read_parquet(held_out).filter(pl.col("rating") >= LIKED)
    return mean_ndcg(pl.DataFrame(listed).cast(pl.Int64), liked)


@stage
def tune() -> tuple[int, float, float]:
    def score(trial: tuple[int, float, float]) -> float:
        model = fit_als("train.parquet", *trial, epochs=4)
        return ndcg(lists(model, "train.parquet"), "validation.parquet")

    return max(ALS_TRIALS, key=score)


@stage
def train_ratings(path: str) -> rating_peers.Scorer:
    return rating_peers.libmf(scipy.sparse.csr_array(matrix(path, "rating")), 32, 0.05)()


@stage
def train_aspects(path: str) -> NMF:
    settings = {"beta_loss": "kullback-leibler", "solver": "mu", "init": "random"}
    return NMF(ASPECTS, max_iter=ASPECT_ITERATIONS, random_state=0, **settings).fit(matrix(path))


@stage
def train_als(path: str, tuned: tuple[int, float, float]) -> pd.DataFrame:
    return lists(fit_als(path, *tuned, epochs=10), path)


@stage
def learn_network(path: str, score: rating_peers.Scorer) -> pyagrum.BayesNet:
    rows = pd.read_parquet(path).sample(NETWORK_ROWS, random_state=0)
    rows["imputed"] = np.digitize(
        score(rows.user_id.to_numpy(), rows.item_id.to_numpy()), [2.5, 3, 3.5, 4]
    )
    rows = rows.merge(pd.read_parquet("items.parquet"))
    rows = rows.assign(genre=rows.genre.str[0])[["genre", "era", "imputed", "rating"]]
    rows.to_csv("records.csv", index=False)
    structure = pyagrum.BNLearner("records.csv")
    network = structure.useK2([0, 1, 2, 3]).useScoreBIC().useSmoothingPrior().learnBN()
    for arc in network.arcs():
        network.eraseArc(*arc)
    network.add("preference", 2)
    network.addArcs(
        [
            ("genre", "preference"),
            ("era", "preference"),
            ("preference", "imputed"),
            ("preference", "rating"),
        ]
    )
    network.generateCPTs()
    rows.assign(preference="?").to_csv("records.csv", index=False)
    learner = pyagrum.BNLearner("records.csv", network, ["?"])
    learner.useSmoothingPrior().useEM(1e-5).EMsetMaxIter(EM_ITERATIONS)
    return learner.learnParameters(network)


@stage
def infer(network: pyagrum.BayesNet) -> list[float]:
    def probability(genre: int, imputed: int) -> float:
        sampler = pyagrum.GibbsSampling(network)
        sampler.setEvidence({"genre": genre, "imputed": imputed})
        sampler.setMaxIter(GIBBS_SWEEPS)
        sampler.makeInference()
        return sampler.posterior("preference")[1]

    sizes = (network.variable(name).domainSize() for name in ("genre", "imputed"))
    return [probability(*states) for states in np.ndindex(*sizes)]


@stage
def evaluate(listed: pd.DataFrame, score: rating_peers.Scorer) -> dict[str, float]:
    test = pd.read_parquet("test.parquet")
    predicted = score(test.user_id.to_numpy(), test.item_id.to_numpy()).clip(1, 5)
    return {"ndcg": ndcg(listed, "test.parquet"), "rmse": rmse(test.rating.to_numpy(), predicted)}


@stage
def publish(listed: pd.DataFrame, preferences: list[float], metrics: dict[str, float]) -> None:
    listed.to_parquet("recommendations.parquet")
    figure = Figure()
    figure.subplots().hist(preferences)
    figure.savefig("report.svg")
    Path("metrics.json").write_text(json.dumps(metrics))


def fit_models(path: str, tuned: tuple[int, float, float]) -> tuple:
    score = train_ratings(path)
    train_aspects(path)
    return train_als(path, tuned), score, infer(learn_network(path, score))


@flow
def plain_night() -> None:
    events = ingest()
    validate(events)
    split(events)
    tuned = tune()
    fit_models("train.parquet", tuned)
    listed, score, _ = fit_models("before_test.parquet", tuned)
    metrics = evaluate(listed, score)
    listed, _, preferences = fit_models(events, tuned)
    publish(listed, preferences, metrics)


if __name__ == "__main__":
    plain_night()
