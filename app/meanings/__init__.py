"""The catalogue of what columns can mean."""
