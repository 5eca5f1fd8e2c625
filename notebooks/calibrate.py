# Databricks notebook source
# MAGIC %md
# MAGIC # Calibrate a threshold
# MAGIC
# MAGIC Find the metric and the threshold that best part accepted answers from rejected ones.
# MAGIC The example's labels are model-labelled: `run.review()` gives rows for people to label.

# COMMAND ----------

from bertscore_udf import run
from bertscore_udf.notebook import show, widget

examples = widget("examples", "examples")  # on Databricks, a volume that holds these files
output = widget("output", "out/notebooks")  # on Databricks, a schema such as main.eval
cost = float(widget("false_accept_cost", "3"))
scorer = {"model": widget("model", "bert-base-multilingual-cased")}
if layer := widget("layer", ""):
    scorer["layer"] = int(layer)

# COMMAND ----------

labelled = f"{examples}/night-2.jsonl"
both = {"output": output, "series": "labels", "language_column": "language", "slice": "department"}
scored = run(both, input=labelled, run_id="labelled", lexical=True, **scorer)
found = scored.calibrate(labelled, false_accept_cost=cost)
print(found)

# COMMAND ----------

# MAGIC %md
# MAGIC A run that is given the threshold reports a pass rate for each slice.

# COMMAND ----------

other = run(
    both,
    input=f"{examples}/night-1.jsonl",
    run_id=f"with-{found.threshold_id}",
    like=scored.run_id,
    threshold=found.threshold_id,
)
show(other.slices.select("value", "rows", "pass_rate"))
