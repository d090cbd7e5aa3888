"""Which files an address names, and which addresses are refused."""

import pytest

from penchant.errors import InputError
from penchant.intake.discovery import find_files
from penchant.schemas.settings import Settings, resolve
from tests.scale.servers import LOOPBACK, SECRET, new_bucket, upload

FILES = [
    "a.csv",
    "b.csv.gz",
    "items.csv",
    "notes.md",
    "_SUCCESS",
    ".hidden.csv",
    "odd[1].csv",
    "old/c.csv",
    "old/_tmp/d.csv",
    "day=1/e.parquet",
    "day=2/f.parquet",
    "_late/g.csv",
    "lake/raw/h.parquet",
    "empty/readme.md",
]
PATTERNS = """. a.csv odd[1].csv notes.md *.csv * old old/ day=* */*.parquet **/*.csv _late
_late/*.csv ?.csv *.* **.csv ** missing.csv missing/*.csv empty"""


def test_sources_match_as_they_do_on_a_disk(store, tmp_path):
    for name in FILES:
        (tmp_path / "exports" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "exports" / name).write_text("x")
    place = new_bucket()
    upload(tmp_path, place)

    def found(root, pattern):
        folders = {"data_folder": f"{root}/exports", "lake": f"{root}/exports/lake"}
        try:
            settings = Settings(events=[pattern], items="items.csv", **folders)
            return [(each.name, each.partition) for each in find_files(settings)]
        except InputError as error:
            return str(error).replace(str(root), "")

    for pattern in PATTERNS.split():
        assert found(place, pattern) == found(tmp_path, pattern), pattern


@pytest.mark.parametrize(
    "given",
    [
        {"lake": f"s3://key:{SECRET}@shop/lake"},
        {"lake": f"s3://key:a/{SECRET}@shop/lake"},
        {"events": [f"s3://shop/a.csv?X-Amz-Signature={SECRET}"]},
        {"cluster": {"address": f"tcp://me:{SECRET}@{LOOPBACK}:8786"}},
    ],
)
def test_an_address_with_credentials_is_refused_and_not_repeated(given):
    with pytest.raises(InputError) as refusal:
        resolve(None, given)
    assert SECRET not in str(refusal.value)
