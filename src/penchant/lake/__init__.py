"""The folder that holds raw data, clean data, stage outputs and versions.

Every stored row about a person has a `user_id` column, and nothing else holds a user's id or
index. Erasing someone is then one filter over the Parquet files.
"""

from penchant.lake.layout import Lake

__all__ = ["Lake"]
