"""Speaker verification: scoring, calibration, liveness and replay detection, and the encrypted template store."""
