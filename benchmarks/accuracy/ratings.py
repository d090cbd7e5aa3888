"""The rating model's RMSE at default settings, with its peers on the first split."""

from collections.abc import Iterator
from statistics import fmean

from benchmarks.rating_peers import peers, splits
from benchmarks.results import Result, Table
from penchant.models.biases import Biases
from penchant.models.bmf import BiasedMF

TARGETS = {
    "ml-100k": ("ML-100K u1–u5", 0.882),
    "ml-1m": ("ML-1M 90/10", 0.822),
    "book-crossing": ("Book-Crossing 90/10", 1.615),
}
# The others' settings here are for dense data, and would not do them justice.
FOR_SPARSE_DATA = ("Surprise", "myFM")


def measure(runs: int) -> Iterator[Result | Table]:
    rows = []
    for name, (title, target) in TARGETS.items():
        ours = [
            split.rmse(BiasedMF(seed=seed).fit(split.train).score)
            for seed in range(runs)
            for split in splits(name, seed)
        ]
        first = splits(name, seed=0)[0]
        others = {"Biases": first.rmse(Biases().fit(first.train).score)}
        for peer, build in peers(name).items():
            if name != "book-crossing" or peer in FOR_SPARSE_DATA:
                others[peer] = first.rmse(build(first.train.ratings)())
        best = min(others, key=others.__getitem__)
        beside = f"first split: {best} {others[best]:.4f}, Penchant {ours[0]:.4f}"
        mean = fmean(ours)
        yield Result(f"RMSE, {title}", f"{mean:.4f}", beside, f"≤ {target}", mean <= target)
        rows += [(title, who, f"{e:.4f}") for who, e in ({"Penchant": ours[0]} | others).items()]
    title = "RMSE on the first split (only Penchant uses attributes and unrated purchases)"
    yield Table(title, ("Data", "Model", "RMSE"), rows)
