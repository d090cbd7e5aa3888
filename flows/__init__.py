"""Prefect flows: the wiring of the stages."""
