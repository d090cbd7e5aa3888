"""The hashed record of erased people, which keeps an old export from bringing them back."""

import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from penchant.lake.files import Location, read_json, replace_json
from penchant.schemas.columns import USER_ID


@dataclass(frozen=True)
class Forgotten:
    salt: str
    digests: frozenset[str]

    @classmethod
    def read(cls, path: Location) -> "Forgotten":
        if not path.exists():
            return cls(secrets.token_hex(16), frozenset())
        record = read_json(path)
        return cls(record["salt"], frozenset(record["digests"]))

    def write(self, path: Location) -> None:
        replace_json({"salt": self.salt, "digests": sorted(self.digests)}, path)

    def including(self, user_ids: Iterable[str]) -> "Forgotten":
        return Forgotten(self.salt, self.digests | {self._digest(each) for each in user_ids})

    def among(self, table: pl.LazyFrame) -> list[str]:
        """The ids in the table's `user_id` column that were erased."""
        if not self.digests:
            return []
        user_ids = table.select(pl.col(USER_ID).drop_nulls().unique()).collect().to_series()
        return [each for each in user_ids if self._digest(each) in self.digests]

    def _digest(self, user_id: str) -> str:
        return hashlib.sha256(f"{self.salt}{user_id}".encode()).hexdigest()
