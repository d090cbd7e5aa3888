"""The tables that every version publishes."""

import polars as pl

from penchant.schemas.columns import CATEGORY, ITEM_ID, USER_ID, UTC_TIME

STAMP = {"version": pl.String(), "data_through": UTC_TIME}
RANKED = {"rank": pl.Int32(), "score": pl.Float32()}
LIST = {USER_ID: pl.String(), ITEM_ID: pl.String(), **RANKED, "reason": pl.String()}

OUTPUTS = {
    "recommendations": pl.Schema({**LIST, "fallback": pl.Boolean(), **STAMP}),
    "buy_again": pl.Schema({**LIST, **STAMP}),
    "preferences": pl.Schema(
        {
            USER_ID: pl.String(),
            CATEGORY: pl.String(),
            "probability": pl.Float32(),
            "prefers": pl.Boolean(),
            "interest": pl.Float32(),
            "lift": pl.Float32(),
            **STAMP,
        }
    ),
    "similar_items": pl.Schema(
        {
            ITEM_ID: pl.String(),
            "similar_item_id": pl.String(),
            **RANKED,
            "fallback": pl.Boolean(),
            **STAMP,
        }
    ),
}

FORECASTS = {"pair": "likes an item", "table": "prefers a category"}
"""What each kind of published probability says that a user does."""
