"""Letters to applicants: whether one may be sent, and what it says."""
