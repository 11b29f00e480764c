"""Augmentation that needs PyTorch or a simulator. What varies features cheaply belongs to each sensor."""
