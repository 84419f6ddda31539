"""A model and its retrained variants from a table of past loans, as a job."""
