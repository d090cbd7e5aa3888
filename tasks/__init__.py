"""One thin Prefect task for each stage: read, call the library, write."""
