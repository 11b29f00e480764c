"""Training a model that verifies who is speaking."""
