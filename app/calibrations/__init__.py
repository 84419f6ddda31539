"""Calibrations: jobs that measure what each τ buys, and the promises that rest on them."""
