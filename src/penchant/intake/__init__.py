"""Reading a shop's exports, and judging them before anything is learnt from them."""

from penchant.intake.errors import AmbiguityError, DataRejectedError
from penchant.intake.ingestion import ingest, raw_folders
from penchant.intake.validation import read_quality, validate

__all__ = [
    "AmbiguityError",
    "DataRejectedError",
    "ingest",
    "raw_folders",
    "read_quality",
    "validate",
]
