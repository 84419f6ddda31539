"""The algorithms that propose points. `core/search.py` says which of them runs when."""
