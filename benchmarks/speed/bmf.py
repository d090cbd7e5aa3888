"""How long the rating model takes to reach each peer's RMSE, from the same ratings alone."""

from collections.abc import Iterator
from functools import partial

from benchmarks.rating_peers import Fit, RatingSplit, peers, splits
from benchmarks.results import Result
from benchmarks.timing import race
from penchant.models.bmf import BiasedMF

TARGETS = {"myFM": 20, "Surprise": 10, "LIBMF": 2, "cmfrec": 2}
SWEEPS = (2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 25, 32, 40, 50, 64, 100)
SIZES = (
    {"factors": 14, "purchase_factors": 0},
    {"factors": 14, "purchase_factors": 16},
    {"factors": 30, "purchase_factors": 32},
)


def measure(runs: int) -> Iterator[Result]:
    for name in ("ml-100k", "ml-1m"):
        split = splits(name, seed=0)[0]
        for peer, build in peers(name).items():
            # myFM takes minutes, which leaves little for repeats to average out.
            theirs = race({peer: build(split.train.ratings)}, 1 if peer == "myFM" else runs)[peer]
            goal = split.rmse(theirs.outcome)
            what, beside = f"BMF on {name}, to {peer}'s RMSE", f"{theirs}, RMSE {goal:.4f}"
            if not (laps := race(_fits_that_reach(goal, split), runs)):
                yield Result(what, "not reached", beside, f"{TARGETS[peer]}x", False)
                continue
            settings = min(laps, key=lambda each: laps[each].seconds)
            ours, ratio = laps[settings], theirs.seconds / laps[settings].seconds
            found = f"{ratio:.1f}x: {ours}, RMSE {split.rmse(ours.outcome):.4f} ({settings})"
            yield Result(what, found, beside, f"{TARGETS[peer]}x", ratio >= TARGETS[peer])
    for name in ("ml-1m", "book-crossing"):
        split = splits(name, seed=0)[0]
        (ours,) = race({name: partial(BiasedMF().fit, split.train)}, runs).values()
        yield Result(
            f"BMF on {name}, defaults", f"{ours}, RMSE {split.rmse(ours.outcome.score):.4f}"
        )


def _fits_that_reach(goal: float, split: RatingSplit) -> dict[str, Fit]:
    """For each size of model, the fewest sweeps that are as accurate."""
    found = {}
    for size in SIZES:
        for sweeps in SWEEPS:
            settings = size | {"sweeps": sweeps}
            fit = partial(_fit, split, settings)
            if split.rmse(fit()) <= goal:
                found[", ".join(f"{name}={value}" for name, value in settings.items())] = fit
                break
    return found


def _fit(split: RatingSplit, settings: dict[str, int]) -> object:
    return BiasedMF(**settings).fit(split.train.ratings).score
