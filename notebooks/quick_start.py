# Databricks notebook source
# MAGIC %md
# MAGIC # Quick start
# MAGIC
# MAGIC Score a DataFrame. Install the wheel on the cluster first.

# COMMAND ----------

from bertscore_udf import score_pairs
from bertscore_udf.notebook import get_session, show, widget

spark = get_session()
scorer = {"model": widget("model", "distilbert-base-uncased")}
if layer := widget("layer", ""):
    scorer["layer"] = int(layer)

# COMMAND ----------

answers = spark.createDataFrame(
    [
        ("Your refund is on its way.", "We have sent your refund."),
        ("Your refund of $450 is on its way.", "Your refund of $45 is on its way."),
        ("Thank you for your message.", "We have sent your refund."),
    ],
    "candidate string, reference string",
)

# COMMAND ----------

# MAGIC %md
# MAGIC Three rows make no corpus, so IDF is off. The wrong amount scores highest: see its flag.

# COMMAND ----------

scored = score_pairs(answers, idf=False, **scorer)
show(scored.select("candidate", "precision", "recall", "f1", "flags"))
