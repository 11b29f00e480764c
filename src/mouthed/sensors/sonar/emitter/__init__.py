"""From audio for each listener to signals for an array of ultrasonic transducers."""
