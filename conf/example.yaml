# The example's answers, bare and beside their references. chat-logs.yaml reads them as logged.
input: examples/night-2.jsonl
output: out/example
series: support
language_column: language
model: bert-base-multilingual-cased
slice: [department, language, "department,language"]
