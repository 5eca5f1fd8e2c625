# Databricks notebook source
# MAGIC %md
# MAGIC # Compare two models
# MAGIC
# MAGIC Two models answered the same questions. `like` scores the second as it did the first.

# COMMAND ----------

import pandas as pd

from bertscore_udf import run
from bertscore_udf.notebook import show, widget

examples = widget("examples", "examples")  # on Databricks, a volume that holds these files
output = widget("output", "out/notebooks")  # on Databricks, a schema such as main.eval
scorer = {"model": widget("model", "bert-base-multilingual-cased")}
if layer := widget("layer", ""):
    scorer["layer"] = int(layer)

# COMMAND ----------

both = {"output": output, "series": "models", "language_column": "language", "slice": "department"}
old = run(both, input=f"{examples}/night-1.jsonl", run_id="old-model", **scorer)
new = run(both, input=f"{examples}/night-2.jsonl", run_id="new-model", like=old.run_id)

# COMMAND ----------

changes = pd.DataFrame(map(vars, new.compare(old.run_id).slices))
show(changes[["value", "difference", "p_value", "wins", "ties", "losses", "detectable_drop"]])
