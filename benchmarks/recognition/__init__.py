"""Accuracy of recognisers, for any sensor."""
