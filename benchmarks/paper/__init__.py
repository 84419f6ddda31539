"""The experiments of the entropic risk paper, with its baselines and three peer packages."""
