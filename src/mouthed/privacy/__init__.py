"""Differential privacy: accounting, the mechanisms, and the randomness that they draw on."""
