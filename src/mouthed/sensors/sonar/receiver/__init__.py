"""From one microphone's samples to the echo of each person's mouth."""
