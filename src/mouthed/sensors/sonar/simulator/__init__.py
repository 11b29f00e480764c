"""Simulated rooms with people in them, as one microphone hears them."""
