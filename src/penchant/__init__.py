"""Recommendations and category preferences from a shop's purchase and rating exports."""

from penchant.errors import PenchantError

__all__ = ["PenchantError"]
