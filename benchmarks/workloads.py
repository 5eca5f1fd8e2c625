"""Rows for the benchmarks, from public data sets that are not part of this repository."""

import argparse
import gzip
import json
import platform
import random
import re
import zlib
from pathlib import Path


def parser(description):
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument(
        "--data",
        type=Path,
        default=Path("../shared/data"),
        help="folder of bio_mqm.jsonl.gz and the others (see docs/performance.md)",
    )
    return arguments


def read(data, name, language="en"):
    with gzip.open(data / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    return [row for row in rows if language in (None, row["language"]) and row["candidate"].strip()]


def is_held_out(row):
    """Half of the questions, on which nothing was chosen."""
    return zlib.crc32(str(row["segment_id"]).encode()) % 2 == 1


def spread(rows, count):
    return [rows[index * len(rows) // count] for index in range(count)]


def whole_segments(rows, count):
    """Every system's output for some references."""
    chosen = set(spread(list(dict.fromkeys(row["reference"] for row in rows)), count))
    return [row for row in rows if row["reference"] in chosen]


def texts(rows):
    return [row["candidate"] for row in rows], [row["reference"] for row in rows]


def cpu():
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    name = re.search(r"model name\s*: (.*)", text)
    features = ["avx2", "avx512f", "avx512_vnni", "avx_vnni", "avx512_bf16", "amx_bf16"]
    found = [feature for feature in features if feature in text.split()]
    return f"{name[1] if name else platform.processor()} ({' '.join(found)})"


def megabytes(field, process="self"):
    """VmRSS, or VmHWM for the peak. Not getrusage, whose peak a child inherits from its parent."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) / 1024


def tiny_encoder(folder, layer=1):
    """Random and one layer deep, so that what is measured is all that is not the encoder."""
    import transformers

    config = transformers.BertConfig(
        hidden_size=16, num_hidden_layers=1, num_attention_heads=1, intermediate_size=16
    )
    transformers.BertModel(config).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(
        "distilbert/distilbert-base-uncased"
    ).save_pretrained(folder)
    return {"model": str(folder), "layer": layer, "rescale": False, "grader": "words"}


def invented_rows(count, hot_share=0.0):
    """Short distinct pairs in 500 groups. A share of them can have one and the same reference."""
    draw = random.Random(0)
    words = re.findall(
        r"\w+",
        "the we your refund parcel order card bank open close sent paid late lost found shop",
    )
    for number in range(count):
        reference = draw.choices(words, k=7)
        candidate = [*reference[:4], *draw.choices(words, k=3)]
        yield {
            "id": str(number),
            "candidate": " ".join(candidate),
            "reference": "we sent your refund"
            if draw.random() < hot_share
            else " ".join(reference),
            "group": str(number % 500),
        }


def write(path, rows):
    with open(path, "w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return str(path)


def pairs_of(rows):
    from bertscore_udf.metric.rows import Pair

    return [
        Pair(
            row["candidate"],
            tuple(row.get("references") or [row["reference"]]),
            row.get("language", "en"),
            json.dumps({"prompt": row.get("question", "")}),
            question=row.get("question") or "",
        )
        for row in rows
    ]


def task_for(model, pairs, idf=True, claims=False, dtype="float32", grader="words"):
    """The UDF's body, with the default signals."""
    from bertscore_udf import Scorer
    from bertscore_udf.config import SignalSettings
    from bertscore_udf.scoring_task import ScoringTask
    from bertscore_udf.signals import enabled_signals

    scorer = Scorer(model, idf=idf, language=pairs[0].language, dtype=dtype)
    signals = enabled_signals(SignalSettings(claims=claims, grader=grader), scorer._settings)
    return ScoringTask(scorer._model, scorer._fit(pairs), signals)


def scored_by(task, pairs):
    import pandas as pd

    found = pd.concat(task.run([pairs]), ignore_index=True)
    return found.assign(correct=[json.loads(each).get("correct") for each in found["signals"]])
