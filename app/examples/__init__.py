"""An example applicant for a model."""
