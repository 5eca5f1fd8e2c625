"""Whole tasks that are not the job."""
