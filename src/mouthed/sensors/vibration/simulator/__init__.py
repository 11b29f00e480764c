"""Simulated headset logs. Every level here is an assumption: none was measured on a headset."""
