"""Tree ensembles, read from a model's graph into the one type that searches and proofs work on.

Every model format becomes ONNX first. `ensemble.py` reads an ONNX tree operator, and `reading.py` turns the
operators into `FlatTrees`, whose nodes test the features themselves. `packing.py` derives `StackedTrees` from
those, which is the same trees in the layout of compiled code.
"""
