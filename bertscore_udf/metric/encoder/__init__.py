"""Token ids in, one vector per token out."""
