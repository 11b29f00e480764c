"""Benchmarks by area. Run one from the root of the repository: python -m benchmarks.AREA.NAME --help."""
