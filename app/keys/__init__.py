"""API keys: who holds each, what it may do, and how often."""
