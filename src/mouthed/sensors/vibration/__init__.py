"""A headset's accelerometer: its logs, the voice and the face's movement in them, and a simulator."""
