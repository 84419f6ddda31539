"""A synthetic lender to try the service with."""
