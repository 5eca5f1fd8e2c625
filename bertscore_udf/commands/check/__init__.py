"""`bertscore check`: the job's steps on the local engine, with its tables in memory."""
