"""Texts in, one vector per token out. Knows nothing of BERTScore."""
