"""One thin Prefect task for each stage: read, call the library, write."""

import os

# Before Prefect is imported. Servers that this process starts inherit them.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
