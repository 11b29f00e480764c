"""The receiver: from one microphone's samples to the echo of each person's mouth.

The order is baseband, synchronization, clutter removal and echo cancellation, range gating, then separation.
"""
