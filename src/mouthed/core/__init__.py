"""What every other layer shares: errors, files, the sensor protocol and the model folder."""
