"""Complete legal notices: issue one for stored advice, and read it as it was issued."""
