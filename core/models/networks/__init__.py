"""Lower a model's graph to a neural network in torch, whose gradients the gradient solver follows.

To *lower* a graph is to translate it into the few kinds of layer in `network.py`.
"""
