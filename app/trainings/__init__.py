"""Trainings: jobs that make a model and its retrained variants from a table of past loans."""
