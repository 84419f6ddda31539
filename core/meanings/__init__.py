"""The catalogue of what lenders' columns mean. It is data: `catalog.toml`, and a file for each language."""

from core.meanings.meaning import MEANINGS, Meaning

__all__ = ["MEANINGS", "Meaning"]
