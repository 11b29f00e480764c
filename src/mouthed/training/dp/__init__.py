"""Differentially private training: DP-SGD for each speaker, its safeguards, and noise on features."""
