"""Sonar: probes, the emitter that plays audio on them, the receiver that follows lips, and a simulator."""
