"""The depth sensor: its files, its front end and its simulator."""
