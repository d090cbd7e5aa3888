"""Limits on input, far above real use, past which a file is refused before it costs much."""

MOST_ROWS = 2_000_000_000  # of a table, so that their numbers fit in 32 bits
MOST_COLUMNS = 2_000
MOST_FIELD_BYTES = 100_000
MOST_ROW_BYTES = 1 << 20
MOST_ID_BYTES = 500
MOST_MALFORMED_ROWS = 100_000

# Real exports pack to a tenth or so. A small file may unpack to any multiple.
MOST_UNPACKING_RATIO = 200
ALWAYS_UNPACKED_BYTES = 100 << 20

# A workbook is read whole.
MOST_WORKBOOK_BYTES = 1 << 30
MOST_SHEET_CELLS = 30_000_000

MOST_CATEGORIES = 50_000
MOST_ATTRIBUTE_VALUES = 10_000
MOST_SENTIMENTS = 20
MOST_ATTRIBUTES = 12
