"""People's labels, and how well each metric follows them."""
