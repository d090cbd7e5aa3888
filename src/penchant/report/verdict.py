"""The report's opening: what became of the version, how good it is, and what needs attention."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from penchant.evaluation.assessment import BASELINES, INCUMBENT, OURS
from penchant.preference.fitting import Diagnostics
from penchant.report.words import compared, counted, is_known, number, percent, rival
from penchant.schemas.quality import Quality

HEADLINES = {
    "promoted": "Promoted: these recommendations went live",
    "refused": "Refused: these recommendations did not go live",
    "experiment": "An experiment: these recommendations did not go live",
    "unchanged": "Nothing new: what is live did not change",
}
FORECASTS = {"pair": "likes an item", "table": "prefers a category"}

LARGEST_CALIBRATION_ERROR = 0.05
LARGEST_R_HAT = 1.1
LARGEST_SHARE_SET_ASIDE = 0.1


class Concern(NamedTuple):
    text: str
    section: str
    """Where the report says more."""
    is_grave: bool = False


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
        lists = self.metrics["lists"]
        return bool(lists) and lists["users"] >= self.manifest["settings"]["gate"]["least_users"]

    @property
    def strongest_baseline(self) -> str | None:
        gains = self.metrics["lists"]["over"]
        known = [name for name in BASELINES if is_known(gains.get(name))]
        return min(known, key=lambda name: gains[name]["value"], default=None)

    def findings(self) -> Iterator[str]:
        lists = self.metrics["lists"]
        if not self.is_conclusive:
            users = counted(lists["users"] if lists else 0, "customer")
            yield f"With {users} to test on, it is too early to say how good the lists are."
            return
        ours, best_sellers = (
            percent(lists["models"][name]["hit_rate"]["value"]) for name in (OURS, "popularity")
        )
        yield (
            f"In a test on purchases that the models had not seen, {ours} of "
            f"{lists['users']:,} customers chose something from their top ten. "
            f"With {rival('popularity')}, {best_sellers} did."
        )
        if baseline := self.strongest_baseline:
            yield (
                f"The ranking is {compared(lists['over'][baseline], baseline)}, "
                "the strongest of the simple methods."
            )
        if is_known(gain := lists["over"].get(INCUMBENT)):
            yield f"It is {compared(gain, INCUMBENT)}."

    def concerns(self) -> list[Concern]:
        found = [*self._of_gate(), *self._of_data(), *self._of_models()]
        return sorted(found, key=lambda each: not each.is_grave)

    def _of_gate(self) -> Iterator[Concern]:
        for check in self.manifest["gate"]:
            if check["result"] != "passed":
                yield Concern(check["finding"], "gate", check["result"] == "failed")

    def _of_data(self) -> Iterator[Concern]:
        for check in self.quality.checks:
            if check.result != "passed":
                yield Concern(check.finding, "data", check.result == "failed")
        for table, rows in self.quality.rows.items():
            if faulty := sum(rows.quarantined.values()):
                text = f"Quarantined as faulty: {counted(faulty, 'row')} of the {table}."
                yield Concern(text, "data")
            for reason, count in rows.set_aside.items():
                if count > LARGEST_SHARE_SET_ASIDE * rows.read:
                    share = percent(count / rows.read)
                    yield Concern(f"{share} of the {table} were set aside: {reason}.", "data")

    def _of_models(self) -> Iterator[Concern]:
        gains = self.metrics["lists"]["over"] if self.is_conclusive else {}
        for name, gain in gains.items():
            is_gated = name in (*BASELINES, INCUMBENT)
            if not is_gated and is_known(gain) and gain["high"] < 0:
                yield Concern(f"The ranking is {compared(gain, name)}.", "accuracy")
        for key, claim in FORECASTS.items():
            scores = (self.metrics["probabilities"] or {}).get(key)
            error = scores and scores["calibration_error"]
            if self.is_conclusive and is_known(error) and error["low"] > LARGEST_CALIBRATION_ERROR:
                points = number(100 * error["value"], ".0f")
                yield Concern(
                    f"The stated chance that a customer {claim} is off by {points} points on "
                    "average, so read it as a rough guide.",
                    "calibration",
                )
        if self.diagnostics.r_hat > LARGEST_R_HAT:
            text = "The network's sampler did not settle. Raise network.sweeps."
            yield Concern(text, "convergence")
