"""Why scores fell: the smallest group of rows that explains the drop. Only `sample` needs Spark."""
