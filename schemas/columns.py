"""Names and types of the columns in the clean tables and the output tables."""

import polars as pl

USER_ID = "user_id"
ITEM_ID = "item_id"
RATING = "rating"
QUANTITY = "quantity"
TIMESTAMP = "timestamp"
ORDER_ID = "order_id"
SENTIMENT = "sentiment"
TITLE = "title"
CATEGORY = "category"
AVAILABLE = "available"
LISTED = "listed"

UTC_TIME = pl.Datetime("us", "UTC")

# A positive quantity is a purchase, a negative one a return, and zero a review of a purchase.
EVENTS = pl.Schema(
    {
        USER_ID: pl.String(),
        ITEM_ID: pl.String(),
        RATING: pl.Float64(),
        QUANTITY: pl.Float64(),
        TIMESTAMP: UTC_TIME,
        ORDER_ID: pl.String(),
        SENTIMENT: pl.String(),
    }
)
# Without a quantity, an opinion is a review, and any other row a purchase.
UNSTATED_QUANTITY = (pl.col(RATING).is_null() & pl.col(SENTIMENT).is_null()).cast(pl.Float64)

# Further columns are attributes: text, lists of text, or numbers.
# `listed` is false for a row that is known from the events alone.
ITEMS = pl.Schema(
    {
        ITEM_ID: pl.String(),
        TITLE: pl.String(),
        CATEGORY: pl.List(pl.String()),
        AVAILABLE: pl.Boolean(),
        LISTED: pl.Boolean(),
    }
)
USERS = pl.Schema({USER_ID: pl.String(), LISTED: pl.Boolean()})
