"""Tree ensembles, read from a model's graph into the arrays that searches and proofs work on."""
