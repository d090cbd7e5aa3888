"""The report's opening: what became of the version, how good it is, and what needs attention."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from penchant.evaluation.assessment import BASELINES, INCUMBENT, OURS
from penchant.preference.fitting import Diagnostics
from penchant.report.words import compared, counted, is_known, number, percent, rival
from penchant.schemas.outputs import FORECASTS
from penchant.schemas.quality import Quality

HEADLINES = {
    "promoted": "Promoted: these recommendations went live",
    "refused": "Refused: these recommendations did not go live",
    "experiment": "An experiment: these recommendations did not go live",
    "unchanged": "Nothing new: what is live did not change",
}

LARGEST_CALIBRATION_ERROR = 0.05
LARGEST_R_HAT = 1.1
LARGEST_SHARE_SET_ASIDE = 0.1


class Concern(NamedTuple):
    text: str
    section: str
    """Where the report says more."""


@dataclass(frozen=True)
class Verdict:
    manifest: Mapping[str, Any]
    metrics: Mapping[str, Any]
    quality: Quality
    diagnostics: Diagnostics

    @property
    def headline(self) -> str:
        return HEADLINES[self.manifest["fate"]]

    @property
    def is_conclusive(self) -> bool:
        return self._can_judge(self.metrics["lists"])

    def gains(self, scores: Any) -> dict[str, Any]:
        """Ours over each rival. A few users can give a narrow interval that means nothing."""
        gains = scores["over"] if self._can_judge(scores) else {}
        return {name: gain for name, gain in gains.items() if is_known(gain)}

    def findings(self) -> Iterator[str]:
        lists = self.metrics["lists"]
        if not self.is_conclusive:
            users = counted(lists["users"] if lists else 0, "customer")
            yield f"With {users} to test on, it is too early to say how good the lists are."
            return
        gains = self.gains(lists)
        baselines = [name for name in BASELINES if name in gains]
        baseline = min(baselines, key=lambda name: gains[name]["value"], default=BASELINES[0])
        ours, theirs = (lists["models"][name]["hit_rate"]["value"] for name in (OURS, baseline))
        yield (
            f"In a test on unseen purchases, {counted(lists['users'], 'customer')} bought "
            f"something new, and {percent(ours)} of them had it in their top ten. With the "
            f"strongest simple method, {rival(baseline)}, {percent(theirs)} did."
        )
        if claims := [
            compared(gains[name], name) for name in (baseline, INCUMBENT) if name in gains
        ]:
            yield f"Counting how high those items ranked, Penchant is {', and '.join(claims)}."

    @property
    def refusals(self) -> list[str]:
        return [each["finding"] for each in self.manifest["gate"] if each["result"] == "failed"]

    def concerns(self) -> list[Concern]:
        return [*self._of_gate(), *self._of_data(), *self._of_models()]

    def _can_judge(self, scores: Any) -> bool:
        return bool(scores) and scores["users"] >= self.manifest["settings"]["gate"]["least_users"]

    def _of_gate(self) -> Iterator[Concern]:
        for check in self.manifest["gate"]:
            if check["result"] not in ("passed", "failed"):
                yield Concern(check["finding"], "gate")

    def _of_data(self) -> Iterator[Concern]:
        for check in self.quality.checks:
            if check.result != "passed":
                yield Concern(check.finding, "data")
        for table, rows in self.quality.rows.items():
            for reason, count in rows.set_aside.items():
                if count > LARGEST_SHARE_SET_ASIDE * rows.read:
                    share = percent(count / rows.read)
                    yield Concern(f"{share} of the {table} were set aside: {reason}.", "data")

    def _of_models(self) -> Iterator[Concern]:
        for name, gain in self.gains(self.metrics["lists"]).items():
            if name not in (*BASELINES, INCUMBENT) and gain["high"] < 0:  # the gate judges those
                yield Concern(f"The ranking is {compared(gain, name)}.", "accuracy")
        for key, claim in FORECASTS.items():
            scores = (self.metrics["probabilities"] or {}).get(key)
            error = scores and scores["calibration_error"]["value"]
            if error and error > max(LARGEST_CALIBRATION_ERROR, 2 * gap_by_chance(scores)):
                points = number(100 * error, ".0f")
                yield Concern(
                    f"The stated chance that a customer {claim} is off by {points} points on "
                    "average, so read it as a rough guide.",
                    "calibration",
                )
        if self.diagnostics.r_hat > LARGEST_R_HAT:
            text = "The network's sampler did not settle. Raise network.sweeps."
            yield Concern(text, "convergence")


def gap_by_chance(scores: Any) -> float:
    """The calibration error that perfect probabilities would show on so few outcomes."""
    stated, count = np.array(
        [[each[key] for each in scores["reliability"]] for key in ("stated", "count")], float
    )
    return float(np.sqrt(2 / np.pi * stated * (1 - stated) * count).sum() / count.sum())
