"""Tracking and exporting many projects. Only `cluster` needs dask.distributed, the `batch` extra."""
