"""The experiments of Altmeyer et al. (arXiv 2601.16205), and what their method does for our advice."""
