"""Benchmarks of the depth sensor."""
