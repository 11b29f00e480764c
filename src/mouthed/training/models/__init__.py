"""PyTorch layers and the networks that presets build from them."""
