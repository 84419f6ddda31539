"""What past applicants say about a model: reasons, plausibility and defaults (`docs/reference-data.md`)."""

from core.reference.reference import Reference

__all__ = ["Reference"]
