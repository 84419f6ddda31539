"""A first version of a model's features, drafted from a table of past applicants for the user to edit."""

from core.drafting.draft import Draft, draft_features
from core.drafting.selection import ModelInputs

__all__ = ["Draft", "ModelInputs", "draft_features"]
