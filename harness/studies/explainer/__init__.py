"""Training a model to explain a model organism: context ablation, steering and feature descriptions."""
