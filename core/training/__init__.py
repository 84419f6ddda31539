"""Train networks from a table: a model and its retrained variants, by plain or by counterfactual training."""
