"""The risk of a counterfactual that the client submits."""
