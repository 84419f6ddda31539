"""Neural networks, lowered from a model's graph to layers that can be differentiated."""
