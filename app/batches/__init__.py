"""Batches: jobs that give advice for every row of a file."""
