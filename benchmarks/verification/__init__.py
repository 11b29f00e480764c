"""Benchmarks of speaker verification from vibration."""
