# The README's example: invented support answers, on an encoder that a laptop gets through quickly.
input: examples/night-2.jsonl
output: out/example
series: support
language_column: language
model: bert-base-multilingual-cased
slice: [department, language, "department,language"]
