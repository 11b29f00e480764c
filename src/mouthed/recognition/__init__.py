"""Running a trained model. Nothing here needs PyTorch."""
