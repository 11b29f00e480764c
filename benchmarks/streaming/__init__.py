"""Benchmarks of live recognition and of the server."""
