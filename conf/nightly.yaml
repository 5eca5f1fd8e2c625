# A nightly job on GPU workers. Pass --date, and --where for that day's rows.
input: main.logs.answers
output: main.eval
series: support
slice: [department, length]
dtype: float16
part_rows: 1000000
report: out/report.html
gate:
  against: previous
  min_effect: 0.01
  floors:
    - {slice: department, mean: 0.3}
