"""The two passes, and sharing out the work. DataFrame in, DataFrame out."""
