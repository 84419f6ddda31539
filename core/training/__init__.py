"""Networks trained from a table: a model, its retrained variants, and counterfactual training."""
