"""A sensor is one folder here, and one entry in the registry."""
