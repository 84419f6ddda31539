"""Counteroffers: the loans that are approved today, in place of the one that was asked for."""
