"""What an applicant is and may do: features, the schema that lists them, and the rules between them."""
