"""Whether a version may reach customers."""

import statistics
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from pydantic import BaseModel

from penchant.evaluation.assessment import BASELINES, INCUMBENT
from penchant.schemas.operations import SOUND_OUTPUTS, GateSettings
from penchant.schemas.settings import Settings

HISTORY = "history"
RECENT_LIFT = "against recent nights"
RECENT_NIGHTS = 7
# A gain over popularity that was smaller than this has nothing to collapse from.
LEAST_USUAL_GAIN = 0.1

Result = Literal["passed", "failed", "warning", "inconclusive"]


class Check(BaseModel):
    name: str
    result: Result
    finding: str


def judge(
    faults: Sequence[str], metrics: dict[str, Any], settings: Settings, is_first: bool
) -> list[Check]:
    """A lake's first version needs only sound outputs, so its other failures are warnings."""
    finding = (
        "; ".join(faults) or "all values are finite, and the lists are full and within the rules"
    )
    soundness = _check(SOUND_OUTPUTS, not faults, f"{finding[0].upper()}{finding[1:]}.")
    checks = list(_accuracy(metrics, settings.gate))
    if is_first:
        return [soundness, *map(_excused, checks)]
    checks.append(_history(metrics["rewritten"], settings.gate))
    waived = (RECENT_LIFT, HISTORY) if settings.validation.accept_changes else ()
    return [soundness, *(_excused(each) if each.name in waived else each for each in checks)]


def _accuracy(metrics: dict[str, Any], gate: GateSettings) -> Iterator[Check]:
    lists = metrics["lists"] or {"users": 0}
    if lists["users"] < gate.least_users:
        finding = f"Judging needs {gate.least_users} test users, and the test has {lists['users']}."
        yield Check(name="accuracy", result="inconclusive", finding=finding)
        return
    for rival in (*BASELINES, INCUMBENT):
        if gain := lists["over"].get(rival):
            yield _against(rival, gain, gate.margin)
    yield from _lift(lists["over"]["popularity"], metrics, gate)


def _against(rival: str, gain: dict[str, float], margin: float) -> Check:
    name = f"against {rival}"
    if None in gain.values():
        return Check(name=name, result="inconclusive", finding=f"No list from {rival} had a hit.")
    interval = f"{gain['low']:+.1%} to {gain['high']:+.1%}"
    finding = f"NDCG@10 is {gain['value']:+.1%} against {rival} ({interval})."
    return _check(name, gain["high"] >= -margin, finding)


def _lift(gain: dict[str, float], metrics: dict[str, Any], gate: GateSettings) -> Iterator[Check]:
    comparable = []
    for night in reversed(metrics["trend"][:-1][-RECENT_NIGHTS:]):
        is_alike = night["split"] == metrics["split"]["method"]
        if is_alike and night["test_users"] >= gate.least_users and night["gain_over_popularity"]:
            comparable.append(night["gain_over_popularity"])
        if night["is_new_normal"]:
            break
    if comparable and None not in gain.values():
        usual = statistics.median(comparable)
        holds = usual < LEAST_USUAL_GAIN or gain["high"] >= gate.least_lift_kept * usual
        finding = f"The gain over popularity is {gain['value']:+.0%}; lately it was {usual:+.0%}."
        yield _check(RECENT_LIFT, holds, finding)


def _history(rewritten: float, gate: GateSettings) -> Check:
    finding = f"{rewritten:.1%} of the current version's history is gone or changed."
    return _check(HISTORY, rewritten <= gate.most_rewritten, finding)


def _check(name: str, holds: bool, finding: str) -> Check:
    return Check(name=name, result="passed" if holds else "failed", finding=finding)


def _excused(check: Check) -> Check:
    return check.model_copy(update={"result": "warning"}) if check.result == "failed" else check
