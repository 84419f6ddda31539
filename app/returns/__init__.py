"""Returns: decide on an applicant who comes back after a letter, and keep the record."""
