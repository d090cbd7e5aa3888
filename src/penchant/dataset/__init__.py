"""The event log as the models see it: netted pairs, indexed ids and prepared attributes."""

from penchant.dataset.attributes import Attribute
from penchant.dataset.dataset import Dataset, Events
from penchant.dataset.holdout import Holdout
from penchant.dataset.ids import ITEM, USER, IdMap
from penchant.dataset.scale import RatingScale

__all__ = ["ITEM", "USER", "Attribute", "Dataset", "Events", "Holdout", "IdMap", "RatingScale"]
