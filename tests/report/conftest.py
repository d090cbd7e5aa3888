import shutil
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path

import polars as pl
import pytest

from penchant.lake.files import read_json, write_json
from penchant.report import write_report
from penchant.simulate import simulate_shop
from tests.support import QUICK, current, write_events, write_shop

HOSTILE = {
    "title": "<script>document.title='broken'</script>",
    "category": "</text></svg><b>$x_{$ & 名前",
    "user": '"><img src=x>',
    "region": "<i>région",
}


class Text(HTMLParser):
    """What a reader sees of a page, with single spaces."""

    def __init__(self, page):
        super().__init__()
        self.pieces = []
        self.feed(page)

    def handle_data(self, data):
        if self.lasttag != "style":
            self.pieces.append(data)

    def __str__(self):
        return " ".join("".join(self.pieces).split())


@dataclass
class Draft:
    """A version's records, to change before its report is written again."""

    folder: Path
    manifest: dict
    metrics: dict
    quality: dict

    @classmethod
    def of(cls, version, folder):
        shutil.copytree(version.folder, folder)
        records = (
            read_json(folder / f"{name}.json") for name in ("manifest", "metrics", "quality")
        )
        return cls(folder, *records)

    def write(self):
        write_json(self.metrics, self.folder / "metrics.json")
        write_json(self.quality, self.folder / "quality.json")
        write_report(self.folder, self.manifest)
        return self.folder / "report.html"

    def text(self, section=None):
        page = self.write().read_text(encoding="utf-8")
        if section == "verdict":
            page = page.partition("<header>")[2].partition("</header>")[0]
        elif section:
            page = page.partition(f'<section id="{section}">')[2].partition("</section>")[0]
        return str(Text(page))


@pytest.fixture
def draft(lake, tmp_path):
    return Draft.of(current(lake), tmp_path / "version")


@pytest.fixture(scope="session")
def hostile():
    return HOSTILE


@pytest.fixture(scope="session")
def awkward_night(cli, tmp_path_factory):
    """Markup in every text, long titles, many categories, guests, postage and a 660."""
    folder, shop = tmp_path_factory.mktemp("awkward"), simulate_shop(4000, seed=2)
    settings = write_shop(folder, QUICK, shop)
    user = (HOSTILE["user"] + pl.col("user_id")).alias("user_id")
    users = shop.users.with_columns(user, region=HOSTILE["region"] + pl.col("region"))
    users.write_csv(folder / "users.csv")
    items = shop.items.with_columns(
        title=HOSTILE["title"] + pl.col("title") + "W" * 20_000,
        category=HOSTILE["category"] + "|" + pl.col("category") + (pl.row_index() // 3).cast(str),
    )
    postage = pl.DataFrame({"item_id": ["POST"], "title": ["Postage"]})
    pl.concat([items, postage], how="diagonal").write_csv(folder / "items.csv")
    events = shop.events.with_columns(user)
    orders = events.filter(pl.col("quantity") > 0).unique("order_id", keep="first")
    extras = [
        orders.with_columns(item_id=pl.lit("POST"), rating=None),
        events.head(1200).with_columns(user_id=None),
        events.drop_nulls("rating").head(1).with_columns(rating=660),
    ]
    write_events(pl.concat([events, *extras], how="vertical_relaxed"), folder)
    night = cli("run", "--config", settings)
    assert night.code == 0, night.err
    return current(folder / "data_lake")


@pytest.fixture(scope="session")
def tiny_night(cli, tmp_path_factory):
    """Five purchases, with no ratings, dates, titles or categories."""
    folder = tmp_path_factory.mktemp("tiny")
    (folder / "events.csv").write_text("user_id,item_id\na,x\na,y\nb,x\nb,z\nc,y\n")
    night = cli("run", "--events", folder / "events.csv", "--lake", folder / "data_lake")
    assert night.code == 0, night.err
    return current(folder / "data_lake")


@pytest.fixture
def awkward(awkward_night, tmp_path):
    return Draft.of(awkward_night, tmp_path / "awkward")


@pytest.fixture
def tiny(tiny_night, tmp_path):
    return Draft.of(tiny_night, tmp_path / "tiny")


@pytest.fixture
def year(draft):
    """The 365th night, with gaps in what was measured."""
    tonight, days = (
        draft.metrics["trend"][-1],
        pl.date_range(pl.date(2025, 1, 1), pl.date(2025, 12, 31), eager=True),
    )
    outcome = {"users": 120, "hit_rate": 0.31, "recall": 0.12}
    draft.metrics["outcome"] = outcome
    draft.metrics["trend"] = [
        tonight
        | {
            "data_through": f"{day}T23:00:00+00:00",
            "ndcg": 0.1 + n / 5000 if n % 50 else None,
            "outcome": outcome | {"hit_rate": 0.25 + n % 7 / 100} if n % 9 else None,
        }
        for n, day in enumerate(days)
    ]
    return draft
