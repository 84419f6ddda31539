"""Advice for every row of a file, as a job."""
