# An answer against all retrieved passages at once. Precision reads as support, not as truth.
candidate_column: answer
reference_column: passages
references: pooled
gate: {metric: precision}
