"""Storage: files, models, variants, advice, jobs and keys in SQL, and a cache that may vanish.

A query is a function whose first argument is a connection, and `Database` runs it. "Run in a transaction" in
a docstring means that the query has to go through `Database.transact`.
"""
