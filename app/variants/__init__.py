"""A model's retrains: the one that is live, those that advice is hedged against, and candidates."""
