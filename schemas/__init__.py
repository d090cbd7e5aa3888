"""Settings, column names and data rules: plain declarations that every layer shares."""
