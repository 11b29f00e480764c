"""Visemes, simulated people and how their mouths move. Every simulator draws on these."""
