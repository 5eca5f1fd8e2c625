"""DataFrame in, DataFrame out: pairs, the IDF pass and the scoring UDF. No paths."""
