"""BERTScore itself. No Spark, and no files of the job."""
