"""Searches propose points. None of them sets a status."""
