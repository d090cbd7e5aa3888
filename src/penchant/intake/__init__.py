"""From exported files to clean tables."""
