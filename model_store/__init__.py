"""What is kept: files, models, variants, advice and keys in SQL, and a cache that may vanish.

Queries are functions whose first argument is a connection. `Database` runs them.
"""
