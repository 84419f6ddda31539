"""Find the lowest score that a model gives anywhere in a box, which is a range of values for each feature.

That is how advice gets its ranges. `bound.py` has the interface, and `selection.py` picks an implementation.
"""
