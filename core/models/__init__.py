"""A lender's model: the file as onnxruntime runs it, and what searches and proofs can read from its graph.

`formats` turns any model file into an ONNX graph, and `onnx` checks, repairs and runs that graph. `trees` and
`networks` read the graph into forms that solvers work on, and `worst_case` finds the lowest score in a range
of values. `Model` in `model.py` offers all of these. The other files check a model at its registration.
"""
