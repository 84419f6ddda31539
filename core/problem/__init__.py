"""What a solver is asked to do: the constraints, the cost, the margin to reach, and the clock."""
