"""Results: the outcomes of loans, and what became of a model's letters."""
