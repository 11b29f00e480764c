"""Smaller models: learned pruning, distillation and quantisation."""
