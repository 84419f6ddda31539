"""What is kept: tables, queries and the cache."""
