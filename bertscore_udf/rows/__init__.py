"""Files and tables in, one DataFrame of pairs out."""
