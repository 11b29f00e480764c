"""Ultrasonic sonar: FMCW and continuous-wave probes, a parametric-array emitter, the receiver, and a simulator."""
