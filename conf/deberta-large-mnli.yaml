# One of the two encoders that bert-score recommends for agreement with people. English only.
model: microsoft/deberta-large-mnli
layer: 18
