"""The stages that job.py runs, and the commands that run a single one."""
