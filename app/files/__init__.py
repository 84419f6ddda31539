"""Uploaded files: models and tables."""
