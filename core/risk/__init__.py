"""Entropic risk, and the sources of the scores behind it."""
