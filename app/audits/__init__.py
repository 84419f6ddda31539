"""Audits: jobs that replay stored advice against a variant, and find the advice that it would break."""
