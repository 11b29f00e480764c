"""Benchmarks of the sonar sensor."""
