# Databricks notebook source
# MAGIC %md
# MAGIC # Score a stream
# MAGIC
# MAGIC Delta in, Delta out. IDF and baselines cannot be fitted on a stream, so it borrows those of
# MAGIC a stored run, and its scores are on that run's scale.

# COMMAND ----------

import os

from bertscore_udf import run, score_pairs
from bertscore_udf.notebook import get_session, show, widget

spark = get_session()
examples = widget("examples", "examples")  # on Databricks, a volume that holds these files
output = widget("output", "out/notebooks")
folder = os.path.abspath(widget("folder", f"{output}/stream"))  # on Databricks, in a volume
scorer = {"model": widget("model", "bert-base-multilingual-cased")}
if layer := widget("layer", ""):
    scorer["layer"] = int(layer)

# COMMAND ----------

night = run(
    input=f"{examples}/night-1.jsonl",
    output=output,
    series="stream",
    run_id="before-the-stream",
    language_column="language",
    **scorer,
)
arriving = spark.read.json(f"{examples}/night-2.jsonl").limit(20)
arriving.write.format("delta").mode("append").save(f"{folder}/logs")

# COMMAND ----------

# MAGIC %md
# MAGIC With the checkpoint, each start scores only the rows that have arrived since the last one.

# COMMAND ----------

scored = score_pairs(spark.readStream.format("delta").load(f"{folder}/logs"), like=night)
query = (
    scored.writeStream.format("delta")
    .option("checkpointLocation", f"{folder}/checkpoint")
    .trigger(availableNow=True)
    .start(f"{folder}/scores")
)
query.awaitTermination()
show(spark.read.format("delta").load(f"{folder}/scores").select("id", "department", "f1", "flags"))
