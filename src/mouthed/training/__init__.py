"""The one training loop, its objective and augmentations, and export."""
