"""A simulated shop's lake, made by the first release. Later code must open it as it is."""

import tarfile
from pathlib import Path

import polars as pl
import pytest

import penchant
from penchant.schemas.outputs import OUTPUTS
from tests.support import ROOT, current


@pytest.fixture
def model(tmp_path, monkeypatch):
    with tarfile.open(ROOT / "tests/fixtures/lake-format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return penchant.load("data_lake")


def test_its_models_give_its_published_answers(model):
    published = current().table("recommendations").filter(user_id="C0002").collect()
    assert model.recommend("C0002")["item_id"].equals(published["item_id"])
    assert model.recommend("C0002", block=["none"])["item_id"].equals(published["item_id"])
    parts = model.explain("C0002", published["item_id"][0])
    assert parts["contribution"].sum() == pytest.approx(published["score"][0], abs=1e-3)
    assert model.predict([("C0002", "P0001")])["rating"].is_between(1, 5).all()
    assert model.query("preference", given={"rating": "5"})["yes"] > 0.9
    assert model.audience(category="Coffee", size=5).height == 5
    assert all(current().table(name).collect().height for name in OUTPUTS)


def test_it_can_be_looked_after_and_built_on(cli, model):
    assert current().name in cli("versions").out
    assert "Erased" in cli("forget", "C0002").out
    old, events = current(), pl.read_csv("events.csv", infer_schema=False)
    pl.concat([events, events.tail(1).with_columns(user_id=pl.lit("new"))]).write_csv("events.csv")
    assert "Promoted" in cli("run").out
    assert current().metrics["trend"][0]["version"] == old.name
    assert cli("compare", old.name).code == cli("rollback").code == 0
    assert Path("data_lake/current").resolve() == old.folder
