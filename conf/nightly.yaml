# A nightly job on GPU workers. Pass --date. Alerts go to the URLs in $BERTSCORE_NOTIFY.
input: main.logs.answers
where: day = '{date}'
output: main.eval
series: support
slice: [department, length]
dtype: float16
part_rows: 1000000
report: /Volumes/main/bertscore/reports/{date}.html  # or hdfs:///…, s3a://…
gate:
  min_effect: 0.01
  floors:
    - {slice: department, mean: 0.3}
