"""The audio sensor, and its fusion with a lip sensor."""
