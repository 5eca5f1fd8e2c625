# The README's example: chat logs and a golden table. One config serves every night: pass --date.
input: examples/chat-logs.jsonl
id_column: request_id
time_column: timestamp_ms
duplicates: last
candidate_column: response
clean: markdown
prompt_column: request.messages.-1.content
keep_column: [response.model]

reference_table: examples/golden.csv
reference_key: request.metadata.question_id=question_id

output: out/example
series: support
model: bert-base-multilingual-cased  # an encoder that a laptop gets through quickly
slice: [department, language, "department,language"]
gate: true
