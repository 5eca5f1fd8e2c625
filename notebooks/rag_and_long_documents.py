# Databricks notebook source
# MAGIC %md
# MAGIC # RAG and long documents
# MAGIC
# MAGIC With `references="pooled"` an answer is matched against all its passages at once, so
# MAGIC precision reads as support. That is similarity, and no proof of truth.

# COMMAND ----------

from bertscore_udf import score_pairs
from bertscore_udf.notebook import get_session, show, widget

spark = get_session()
scorer = {"model": widget("model", "distilbert-base-uncased")}
if layer := widget("layer", ""):
    scorer["layer"] = int(layer)

# COMMAND ----------

passages = ["Refunds take five days.", "Returns are free within the EU."]
answers = spark.createDataFrame(
    [
        ("Returns are free in the EU, and a refund takes five days.", passages),
        ("Returns are free in the EU, and a refund takes 2 days.", passages),
        ("We also sell gift cards.", passages),
    ],
    "answer string, passages array<string>",
)
supported = score_pairs(answers, "answer", "passages", references="pooled", idf=False, **scorer)
show(supported.select("answer", "precision", "flags"))

# COMMAND ----------

# MAGIC %md
# MAGIC A long text is scored whole, in windows. For a summary, recall says how much it covers.

# COMMAND ----------

agreement = "The tenant pays the rent monthly. The landlord repairs the roof. " * 100
summaries = spark.createDataFrame(
    [
        ("Rent is paid monthly.", agreement),
        ("Rent is monthly; the landlord fixes the roof.", agreement),
    ],
    "candidate string, reference string",
)
covered = score_pairs(summaries, idf=False, **scorer)
show(covered.select("candidate", "recall", "reference_tokens", "flags"))
