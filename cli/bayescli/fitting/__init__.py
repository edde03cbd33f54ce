"""Tuning, sampling and retries."""
