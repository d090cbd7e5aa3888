"""Great Expectations' verdict on the findings.

It has no polars input, and rows through pandas cost far more time and memory than flagging them
in polars. So the suite judges one row of measures.
"""

import importlib
import os
from types import ModuleType
from typing import Literal

from penchant.intake.errors import as_toml
from penchant.intake.findings import Finding
from penchant.schemas.quality import Check
from penchant.schemas.rules import TableRule
from penchant.schemas.sources import ValidationSettings


def judge(findings: list[Finding], settings: ValidationSettings) -> list[Check]:
    checks = []
    for finding, success in zip(findings, _run_suite(findings, settings), strict=True):
        rule, facts = finding.rule, finding.facts | {"value": finding.value}
        words = [rule.finding.format(**facts).strip()]
        result: Literal["passed", "warning", "failed"] = "passed"
        if not success:
            result = "failed" if _stops(rule, settings) else "warning"
            words += [rule.advice, _remedy(rule, settings) if result == "failed" else ""]
        finding_text = " ".join(filter(None, words))
        checks.append(Check(name=rule.name.format(**facts), result=result, finding=finding_text))
    return checks


def load_great_expectations() -> ModuleType:
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    return importlib.import_module("great_expectations")


def _run_suite(findings: list[Finding], settings: ValidationSettings) -> list[bool]:
    gx = load_great_expectations()
    import pandas as pd
    from great_expectations.data_context.types import base

    config = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=base.ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    context = gx.get_context(project_config=config, mode="ephemeral")
    expectations = [
        gx.expectations.ExpectColumnMaxToBeBetween(
            column=str(position),
            min_value=_limit(finding.rule.least, settings),
            max_value=_limit(finding.rule.most, settings),
            severity="critical" if _stops(finding.rule, settings) else "warning",
        )
        for position, finding in enumerate(findings)
    ]
    measures = pd.DataFrame({str(n): [float(each.value)] for n, each in enumerate(findings)})
    asset = context.data_sources.add_pandas("tonight").add_dataframe_asset("measures")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": measures})
    results = batch.validate(gx.ExpectationSuite("intake", expectations=expectations)).results
    # An error inside Great Expectations also comes back as a failure, with nothing observed.
    if broken := [each.exception_info for each in results if "observed_value" not in each.result]:
        raise RuntimeError(f"Great Expectations could not judge the data: {broken[0]}")
    verdicts = {each.expectation_config.kwargs["column"]: each.success for each in results}
    return [bool(verdicts[column]) for column in measures.columns]


def _limit(limit: str | float | None, settings: ValidationSettings) -> float | None:
    return getattr(settings, limit) if isinstance(limit, str) else limit


def _stops(rule: TableRule, settings: ValidationSettings) -> bool:
    return rule.stops and not (rule.waiver and getattr(settings, rule.waiver))


def _remedy(rule: TableRule, settings: ValidationSettings) -> str:
    if rule.waiver:
        return f"If this is intended, run once with --set validation.{rule.waiver}=true --promote."
    verb, name = ("raise", rule.most) if rule.most else ("lower", rule.least)
    if not isinstance(name, str):
        return ""
    return f"To go on anyway, {verb} validation.{name}, which is {as_toml(_limit(name, settings))}."
