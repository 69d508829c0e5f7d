"""Measuring the noise in an image."""
