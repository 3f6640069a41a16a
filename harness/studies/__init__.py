"""Measurements and analyses, one package a study."""
