"""Metrics, tuning and the promotion gate."""
