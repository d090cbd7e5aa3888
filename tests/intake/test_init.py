"""`penchant init`, and the example settings on real data."""

from contextlib import chdir
from pathlib import Path

import pytest

from penchant.cli.init import init
from penchant.errors import InputError
from penchant.intake import AmbiguityError
from penchant.schemas.settings import resolve

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(shop, config, **overrides):
    return shop.night(**resolve(config, overrides).model_dump(exclude_unset=True))


def test_init_shows_what_it_understood_and_writes_settings_that_run(shop, monkeypatch, capsys):
    monkeypatch.chdir(shop.folder)
    shop.write("sales.csv", "Customer ID;SKU;Stars;Date\na;1;4,5;31.01.2024\nb;2;;01.02.2024\n")
    shop.write("films.dat", "1::Heat (1995)::Action\n2::Postage::Drama|War\n")
    config = Path("settings/penchant.toml")
    init(["sales.csv"], items="films.dat", config=config)
    shown = capsys.readouterr().out
    with chdir(config.parent):
        assert resolve().lake.resolve() == (shop.folder / "data_lake").resolve()
    for fact in (
        "user_id = Customer ID",
        "on 50% of events",
        "2024-01-31 to 2024-02-01",
        "3 categories",
        "has no header",
        "'Postage'",
    ):
        assert fact in shown
    assert '# items = ["2"]' in config.read_text()
    assert run(shop, config).items["category"].to_list() == [["Action"], ["Drama", "War"]]
    with pytest.raises(InputError, match="--force"):
        init(["sales.csv"], config=config)


def test_init_names_every_open_choice_and_makes_none(shop, monkeypatch, capsys):
    monkeypatch.chdir(shop.folder)
    shop.write("e.csv", "user,item,rating,date\na,x,0,01/02/2024\nb,x,0,\nc,x,7,\n")
    init(["e.csv"])
    shown, config = capsys.readouterr().out, Path("penchant.toml")
    assert "events.date_order" in shown
    assert "ratings.unrated" in shown
    for choice in ('date_order = "day-first"', "unrated = [0]"):
        with pytest.raises(AmbiguityError, match=choice.split()[0]):
            run(shop, config)
        config.write_text(config.read_text().replace(f"# {choice}", choice))
    assert run(shop, config).quality.profile.rated == 1


@pytest.mark.parametrize(
    ("example", "events", "categories"), [("ml-100k", 100_000, 19), ("ml-1m-csv", 1_000_209, 18)]
)
def test_movielens(shop, real_data, example, events, categories):
    folder = real_data / example.removesuffix("-csv")
    night = run(shop, EXAMPLES / f"{example}.toml", data_folder=folder)
    assert night.rows.kept == events
    assert night.items["category"].explode().drop_nulls().n_unique() == categories
    assert night.items.columns[5:] + night.users.columns[2:] == [
        "era",
        "age",
        "gender",
        "occupation",
    ]


def test_movielens_1m_as_downloaded(shop):
    shop.write("ratings.dat", "1::5::4::978300760\n2::6::3::978300761\n")
    shop.write("movies.dat", '5::Été: "Un" (1990)::Drama\n6::B (1980)::War\n'.encode("latin-1"))
    shop.write("users.dat", "1::F::1::10::01234\n2::M::56::16::56789\n")
    night = run(shop, EXAMPLES / "ml-1m.toml", data_folder=shop.folder)
    assert night.items.select("title", "era").row(0) == ('Été: "Un" (1990)', 1990)


def test_online_retail_needs_no_settings(shop, real_data):
    folder = real_data / "online-retail"
    night = shop.night(str(folder))
    assert (night.rows.kept, night.rows.set_aside) == (406_829, {"no customer": 135_080})
    assert night.quality.ubiquitous_items[0].item_id == "POST"
    assert not run(
        shop, EXAMPLES / "online-retail.toml", data_folder=folder
    ).quality.ubiquitous_items


def test_book_crossing_asks_what_zero_means_then_runs(shop, real_data):
    folder = real_data / "book-crossing"
    with pytest.raises(AmbiguityError, match=r"ratings\.unrated"):
        shop.night(str(folder))
    night = run(shop, EXAMPLES / "book-crossing.toml", data_folder=folder)
    assert night.quality.profile.rating_scale == (1, 10)
    assert night.rows.quarantined == {"rating is off the scale": 1}
