"""Time and memory of training, and of every feature through each interface."""
