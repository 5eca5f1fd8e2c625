"""A nightly DAG for Airflow 3. Its workers need spark-submit, and the folder in PROJECT."""

import datetime

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

PROJECT = "/opt/bertscore-udf"  # a clone, with the two archives of docs/clusters.md
CONFIG = "hdfs:///jobs/cluster.yaml"
OUTPUT = "s3a://evals/support"  # as in the config
SUBMIT = (
    "python jobs/submit.py conf/spark/yarn-cpu.conf --deploy-mode cluster "
    "--py-files bertscore_udf.zip --archives encoder.zip#encoder jobs/cli.py"
)
# A run that is started by hand may have no logical date, and then has no `ds`.
DAY = "{{ macros.ds_add((dag_run.logical_date or dag_run.run_after) | ds, -1) }}"

with DAG(
    "bertscore_nightly",
    schedule="0 2 * * *",
    start_date=datetime.datetime(2026, 1, 1, tzinfo=datetime.timezone.utc),
    catchup=False,
    max_active_runs=1,  # a night is judged against the ones before it
):
    # The gate is a task of its own: a retry resumes a run, but cannot mend a verdict.
    run = BashOperator(
        task_id="run",
        bash_command=f"{SUBMIT} run {CONFIG} --date {DAY} --run-id nightly-{DAY} --no-gate",
        cwd=PROJECT,
        retries=2,
    )
    gate = BashOperator(
        task_id="gate",
        bash_command=f"{SUBMIT} gate nightly-{DAY} --config {CONFIG} --output {OUTPUT}",
        cwd=PROJECT,
    )
    run.set_downstream(gate)
