"""Prefect flows: the wiring of the stages."""

import penchant.tasks  # noqa: F401 - switches telemetry off, before Prefect is imported
from penchant.flows.fitting import fit_models, tune
from penchant.flows.night import nightly

__all__ = ["fit_models", "nightly", "tune"]
