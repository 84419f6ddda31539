"""Advice for an applicant, and the record of it."""
