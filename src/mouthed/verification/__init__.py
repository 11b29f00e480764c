"""Verifying who is speaking: scores, their calibration, and the store of templates with its lockout."""
