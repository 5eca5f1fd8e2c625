# Databricks notebook source
# MAGIC %md
# MAGIC # The nightly run and its report
# MAGIC
# MAGIC Score one night into Delta tables. From the second night on, the report compares with the
# MAGIC last accepted nights.
# MAGIC Running it again resumes a run, and does nothing to a complete one.

# COMMAND ----------

from bertscore_udf import run
from bertscore_udf.notebook import show, widget

source = widget("input", "examples/night-2.jsonl")  # or a table such as main.logs.answers
output = widget("output", "out/notebooks")  # on Databricks, a schema such as main.eval
date = widget("date", "2031-01-07")
scorer = {"model": widget("model", "bert-base-multilingual-cased")}
if layer := widget("layer", ""):
    scorer["layer"] = int(layer)

# COMMAND ----------

night = run(
    input=source,
    output=output,
    series="support",
    date=date,
    language_column="language",
    slice=["department", "department,language"],
    gate=True,
    **scorer,
)
show(night)

# COMMAND ----------

# MAGIC %md
# MAGIC The likely cause of a drop, with examples.

# COMMAND ----------

show(night.why())

# COMMAND ----------

# MAGIC %md
# MAGIC Fail the job if the gate fails. If a drop was meant, call `night.accept()`.

# COMMAND ----------

decision = night.gate()
print(decision.verdict, decision.reason)
decision.raise_if_failed()
