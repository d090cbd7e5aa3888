"""Category preferences from a Bayesian network with a latent `preference` node."""

from penchant.preference.calibration import Calibration
from penchant.preference.design import Candidates, Structure, insert_preference, learn_edges
from penchant.preference.fitting import Diagnostics, Fitted, fit_candidates
from penchant.preference.holdout import Forecasts, calibrate, forecasts
from penchant.preference.imputation import Imputation, impute, needs
from penchant.preference.inference import fit_preferences, infer
from penchant.preference.model import PreferenceModel
from penchant.preference.newcomer import for_newcomer
from penchant.preference.training import Training

__all__ = [
    "Calibration",
    "Candidates",
    "Diagnostics",
    "Fitted",
    "Forecasts",
    "Imputation",
    "PreferenceModel",
    "Structure",
    "Training",
    "calibrate",
    "fit_candidates",
    "fit_preferences",
    "for_newcomer",
    "forecasts",
    "impute",
    "infer",
    "insert_preference",
    "learn_edges",
    "needs",
]
