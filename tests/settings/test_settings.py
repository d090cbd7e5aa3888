from pathlib import Path

import pytest

from penchant.errors import InputError
from penchant.schemas.layers import flattened, parse_assignments
from penchant.schemas.overrides import Overrides
from penchant.schemas.settings import experimental, resolve

FILE = """
lake = "store"
events = [{ path = "orders.csv", user_id = "Buyer" }]
[als]
factors = 8
alpha = 2
iterations = 3
"""


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/penchant.toml").write_text(FILE, encoding="utf-8-sig", newline="\r\n")
    return Path("shop/penchant.toml")


def test_overrides_beat_variables_which_beat_the_file(config, monkeypatch):
    monkeypatch.setenv("PENCHANT_ALS__FACTORS", "16")
    monkeypatch.setenv("PENCHANT_ALS__ALPHA", "4")
    als = resolve(config, parse_assignments(["als.factors=32"])).als
    assert (als.factors, als.alpha, als.iterations, als.regularization) == (32, 4, 3, None)


def test_paths_start_where_they_were_written(config, tmp_path):
    settings = resolve(config, {"items": "items.csv"})
    assert settings.lake == tmp_path / "shop/store"
    assert settings.data_folder / settings.events[0].path == tmp_path / "shop/orders.csv"
    assert settings.data_folder / settings.items.path == tmp_path / "items.csv"


def test_other_files_keep_the_configured_columns(config):
    events = resolve(config, {"events": ["a.csv", "b.csv"]}).events
    assert [(Path(each.path).name, each.user_id) for each in events] == [
        ("a.csv", "Buyer"),
        ("b.csv", "Buyer"),
    ]


def test_a_reading_setting_with_no_path_is_for_every_source(config):
    config.write_text('events = ["a.csv", "b.csv"]')
    events = resolve(config, parse_assignments(["events.date_order=day-first"])).events
    assert [(each.path, each.date_order) for each in events] == [
        ("a.csv", "day-first"),
        ("b.csv", "day-first"),
    ]


def test_a_form_with_every_field_empty_changes_nothing(config):
    form = {
        name: dict.fromkeys(each)
        for name, each in resolve(config)
        if hasattr(each, "model_dump")
        for each in [each.model_dump()]
    }
    submitted = Overrides(**form | {"items": {"path": None}, "als": {"factors": 4, "alpha": None}})
    assert experimental(config, submitted.model_dump(exclude_none=True)) == {"als.factors": 4}


def test_sources_and_unchanged_values_make_no_experiment(config):
    assert experimental(config, {"events": ["other.csv"], "lake": "x", "als": {"factors": 8}}) == {}


def test_every_override_is_described():
    schema = Overrides.model_json_schema()
    fields = [
        (name, field)
        for group in (schema, *schema["$defs"].values())
        for name, field in group["properties"].items()
    ]
    assert len(fields) > 50
    assert [name for name, field in fields if not field.get("description")] == []


def test_values_are_text_unless_they_are_lists_or_tables():
    given = parse_assignments(["a.id=007", 'a.ids=["x", 1]', "b= 0 2 * * *"])
    assert dict(flattened(given)) == {"a.id": "007", "a.ids": ["x", 1], "b": "0 2 * * *"}


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("als.factorz=3", "Unknown setting 'als.factorz'. Nearest: 'als.factors'"),
        ("alz.factors=3", "Nearest: 'als.factors'"),
        ("als.factors=many", "als.factors cannot be 'many'"),
        ("als.factors=0", "greater than or equal to 1"),
        ("als.factors", "written like als.factors=32"),
        ("schedule.cron=nightly", "five fields"),
        ("schedule.timezone=Mars/Olympus", "not a time zone"),
        ("lake=gs://bucket/lake", "local paths or s3://"),
        ("cluster.address=the big one", "a scheduler as in"),
    ],
)
def test_a_bad_setting_is_named(config, assignment, message):
    with pytest.raises(InputError, match=message):
        resolve(config, parse_assignments([assignment]))


def test_an_unreadable_settings_file_is_named(config):
    config.write_text("als = [")
    with pytest.raises(InputError, match=r"penchant\.toml is not valid TOML"):
        resolve(config)
    with pytest.raises(InputError, match="No such file"):
        resolve(Path("missing.toml"))
