"""Alerts for verdicts and errors."""
