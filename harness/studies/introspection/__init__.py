"""Concept injection: can a model report a thought that was added to its residual stream?"""
