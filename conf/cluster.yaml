# A night on YARN: logs on HDFS, tables and report on S3, and the model from an archive.
input: hdfs:///logs/{date}.jsonl
output: s3a://evals/support
report: s3a://evals/reports/{date}.html
series: support
slice: [department]
model: ./encoder
layer: 17  # roberta-large's
gate: true
