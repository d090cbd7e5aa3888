import json

import polars as pl
import pytest

from penchant.serving.summaries import by_part, by_past_item


def test_json_is_what_python_answers(ask, model, users, items):
    user, item = users[0], items[0]
    answers = {
        ("recommend", user, "-n", 3): model.recommend(user, 3),
        ("recommend", user, "--again"): model.buy_again(user),
        ("recommend", "x", "--category", "Pets"): model.recommend("x", category="Pets"),
        ("recommend", "x", "--rated", f"{item}=5"): model.recommend_from(
            {"user_id": ["x"], "item_id": [item], "rating": [5]}
        ),
        ("preferences", "x", "--attribute", "age=30"): model.preferences_from(
            attributes={"user_id": ["x"], "age": [30]}
        ),
        ("similar", item): model.similar(item),
        ("preferences", user): model.preferences(user),
        ("explain", user, item): model.explain(user, item),
        ("audience", "--where", "category=Pets"): model.audience(category="Pets"),
        ("segments",): model.segments(),
    }
    for arguments, table in answers.items():
        assert json.loads(ask(*arguments, "--json").out) == table.to_dicts() != []


def test_a_person_reads_titles(ask, model, dataset, users, items):
    title = dict(dataset.item_table.select("item_id", "title").rows())
    assert model.recommend(users[0])["title"][9] in ask("recommend", users[0]).out
    assert model.similar(items[0])["similar_title"][9] in ask("similar", items[0]).out
    assert model.segments()["typical_items"][0][0] in ask("segments").out
    assert title[items[0]] in ask("explain", users[0], items[0]).out
    assert title[items[0]] in ask("audience", "--item", items[0]).out
    assert "bought it before" in ask("audience", "--category", "Pets", "--back-test").out


def test_both_summaries_of_an_explanation_sum_to_the_score(model, users, items):
    rows = model.explain(users[0], items[0])
    for summary in (by_part(rows), by_past_item(rows, 1), by_past_item(rows, None)):
        assert summary["contribution"].sum() == pytest.approx(rows["contribution"].sum())
    assert not by_part(rows)["meaning"].has_nulls()


def test_a_query_states_its_error(ask, model):
    expected = model.query("preference", {"category": "Pets"})
    printed = json.loads(ask("query", "preference", "--given", "category=Pets", "--json").out)
    assert (printed["probabilities"], printed["error"]) == (expected, expected.error)
    assert "Monte Carlo error" in ask("query", "rating").out
    assert "no, yes" in ask("query").out


@pytest.mark.parametrize("command", ["recommend", "preferences", "similar"])
def test_an_unknown_id_gets_a_fallback_and_the_nearest_id(ask, users, items, command):
    meant = items[0] if command == "similar" else users[0]
    printed = ask(command, meant.lower().replace("0", "", 1))
    assert printed.code == 0
    assert f"Nearest: '{meant}'" in printed.err
    assert "fallback" in printed.out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("recommend x --block P1", "'P0001'"),
        ("recommend x --rated P0001=50", "from 1 to 5"),
        ("recommend x --attribute region=Nort", "'North'"),
        ("recommend x --attribute age=old", "a number"),
        ("recommend x --version v1", "Unknown version"),
        ("audience", "Choose the items"),
        ("query preference --given Coffee", "NAME=VALUE"),
        ("query preference --given category=Pets --given category=Bath", "several values"),
        ("export lists a.csv", "'recommendations'"),
        ("export preferences a.csv --size 5", "export audience"),
        ("export preferences a.csv --opt-out missing.csv", "does not exist"),
    ],
)
def test_a_mistake_is_named(ask, arguments, words):
    printed = ask(*arguments.split())
    assert printed.code == 1
    assert words in printed.err


def test_a_campaign(ask, model, tmp_path):
    best = model.audience(category="Coffee", size=51)["user_id"].to_list()
    (tmp_path / "out.txt").write_text(f"{best[0]}\nstranger\n")
    options = (
        "--category",
        "Coffee",
        "--size",
        50,
        "--control",
        0.2,
        "--opt-out",
        tmp_path / "out.txt",
    )
    printed = ask("export", "audience", tmp_path / "mail.csv", *options)
    mailed, held = (
        pl.read_csv(tmp_path / name)["user_id"] for name in ("mail.csv", "mail.control.csv")
    )
    assert sorted([*mailed, *held]) == sorted(best[1:])
    assert "1 of its 2 ids: 'stranger'" in printed.out
