"""Models of ratings and purchases."""

from penchant.models.als import ImplicitALS
from penchant.models.aspects import AspectModel
from penchant.models.bmf import BiasedMF

__all__ = ["AspectModel", "BiasedMF", "ImplicitALS"]
