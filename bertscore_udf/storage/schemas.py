"""Every table's columns. A change here that old tables lack needs a new format version."""

from dataclasses import dataclass

from bertscore_udf.metric.columns import MEASURES
from bertscore_udf.metric.texts import STATUSES


@dataclass(frozen=True)
class Table:
    name: str
    partitions: tuple[str, ...]  # what a write replaces, so that two runs never conflict
    columns: dict[str, tuple[str, str]]  # name: type and comment

    @property
    def ddl(self) -> str:
        return ", ".join(f"`{name}` {kind}" for name, (kind, _) in self.columns.items())


_TEXTS = "map<string,string>"
_RUN = {"run_id": ("string", "The run's name")}
_GENERATION = {"generation": ("string", "Changes when the run is overwritten")}
_ROW = {
    **_RUN,
    "part": ("int", "The unit of work that is committed at once"),
    **_GENERATION,
    "id": ("string", "The input row's id, or one derived from its content"),
    "language": ("string", "Language code; und where the row has none"),
    "reference_hash": ("string", "Equal for rows that share their references"),
    "slices": (_TEXTS, "The row's value in each slice column"),
}
_SIGNATURE = {"signature": ("string", "Names all that changes a score, but for the IDF table")}
_IDF_ID = {"idf_id": ("string", "Content hash of the IDF table")}
_SCORER = {
    **_SIGNATURE,
    "signature_parts": (_TEXTS, "The signature, a part a key"),
    "idf_digests": (_TEXTS, "Content hash of each language's IDF"),
}
_CREATED = {"created_at": ("timestamp", "When it was stored")}


def _summary(score: str) -> dict[str, tuple[str, str]]:
    return {
        f"{score}_mean": ("double", f"Mean {score} of the scored rows"),
        f"{score}_median": ("double", f"Median {score}"),
        f"{score}_p05": ("double", f"5th percentile of {score}"),
        f"{score}_std": ("double", f"Sample standard deviation of {score}"),
        f"{score}_histogram": (
            "array<struct<lower:double,rows:bigint>>",
            f"Rows in each bin of {score} that has any; a bin is 0.02 wide",
        ),
    }


PAIRS = Table(
    "pairs",
    ("run_id", "part"),
    {
        **_ROW,
        "candidate": ("string", "The model's output; for a malformed line, the line"),
        "references": ("array<string>", "The trusted texts"),
        "problem": ("string", "For a malformed line: its file, its place and the cause"),
    },
)
SCORES = Table(
    "scores",
    ("run_id", "part"),
    {
        **_ROW,
        "status": ("string", f"One of: {', '.join(STATUSES)}"),
        "flags": ("array<string>", "How the row was scored, and what the fact checks found"),
        **{
            m: ("double", f"BERTScore {m}, weighted and rescaled as the signature says")
            for m in MEASURES
        },
        **{f"raw_{m}": ("double", f"{m} before rescaling") for m in MEASURES},
        **{f"plain_{m}": ("double", f"{m} without IDF") for m in MEASURES},
        "best_reference": ("int", "The reference with the best F1, from 0"),
        "candidate_tokens": ("int", "Tokens scored in the candidate"),
        "reference_tokens": ("int", "Tokens scored in all references"),
        "checks": (
            _TEXTS,
            "What differed for each fact flag, as JSON; empty unless texts are kept",
        ),
        "lexical": ("map<string,double>", "BLEU, chrF and ROUGE, if asked for"),
        "bleu_statistics": ("array<bigint>", "Sum these over rows for a corpus BLEU"),
        "backend": ("string", "The device and forward pass that scored the row"),
        **_SIGNATURE,
        **_IDF_ID,
    },
)
SLICES = Table(
    "slices",
    ("run_id",),
    {
        **_RUN,
        "dimension": ("string", "The slice's columns, joined by commas; all for the whole run"),
        "value": ("string", "The slice's values, joined by commas; null for the group of nulls"),
        "keys": ("array<string>", "The slice's values, one for each column"),
        "rows": ("bigint", "All rows, scored or not"),
        **{status: ("bigint", f"Rows with the status {status}") for status in STATUSES},
        "flag_counts": ("map<string,bigint>", "Rows with each flag"),
        **_summary("f1"),
        **_summary("plain_f1"),
        **{
            f"{score}_mean": ("double", f"Mean {score} of the scored rows")
            for score in ("precision", "recall", "plain_precision", "plain_recall", "raw_f1")
        },
        "lexical": ("map<string,double>", "Corpus BLEU, and the means of chrF and ROUGE"),
        "pass_rate": ("double", "Share of the scored rows that reach the run's threshold"),
    },
)
IDF = Table(
    "idf",
    ("idf_id",),
    {
        **_IDF_ID,
        "language": _ROW["language"],
        "token_id": ("int", "A token of the encoder's vocabulary"),
        "document_count": ("bigint", "References that hold the token"),
        "documents": ("bigint", "References in the language"),
        "vocabulary": ("string", "A fingerprint of the tokenizer that the ids belong to"),
    },
)
BASELINES = Table(
    "baselines",
    ("baseline_id",),
    {
        "baseline_id": ("string", "What --baseline takes"),
        "model": ("string", "The encoder"),
        "revision": ("string", "The encoder's commit, or the hash of its folder"),
        "layer": ("int", "The encoder's layer"),
        "language": _ROW["language"],
        **{m: ("double", f"Mean raw {m} of unrelated references") for m in MEASURES},
        "pairs": ("int", "Pairs measured"),
        "provisional": ("boolean", "From under 1,000 pairs, so later runs do not reuse it"),
        "generation": ("string", "Of the run that measured it; null from bertscore baseline"),
        **_CREATED,
    },
)
THRESHOLDS = Table(
    "thresholds",
    ("threshold_id",),
    {
        "threshold_id": ("string", "What --threshold takes"),
        **_RUN,
        "metric": ("string", "The score that it applies to"),
        "value": ("double", "The least score that passes"),
        "plain_value": ("double", "The same without IDF, for runs that fit another IDF"),
        "false_accept_cost": ("double", "The cost of a false accept, where a false reject costs 1"),
        **_SCORER,
        **_CREATED,
    },
)
RUNS = Table(
    "runs",
    ("run_id",),
    {
        **_RUN,
        "format_version": ("int", "The version of these tables' format"),
        "state": ("string", "running, failed, complete or deleting. Read only complete runs"),
        "series": ("string", "Runs of one series are compared with each other"),
        "date": ("date", "The day that the rows are of"),
        "started_at": ("timestamp", "When the run was first started"),
        "finished_at": ("timestamp", "When it became complete"),
        **_GENERATION,
        "owner": ("string", "The process that last took the run up"),
        "input": ("string", "The path or table that was read"),
        "input_fingerprint": ("string", "Content hash of the rows that were read"),
        "settings": ("string", "The settings that were given, as JSON"),
        "recipe": ("string", "The pinned encoder and its rules, as JSON"),
        "baselines": ("string", "Each language's baseline, as JSON"),
        **_SCORER,
        "bert_score_hash": ("string", "bert-score's hash code for these settings"),
        **_IDF_ID,
        "rows": ("bigint", "Rows read"),
        "parts": ("int", "Parts that the rows are shared out to"),
        "malformed": ("map<string,bigint>", "Lines that could not be read, per file"),
        "text_kept": ("boolean", "Whether pairs still holds the texts"),
        "versions": (_TEXTS, "Library versions on the driver"),
        "backends": ("array<string>", "The devices and forward passes that scored"),
        "timings": ("map<string,double>", "Seconds for each stage of the last attempt"),
        "tokens_per_second": ("double", "Tokens of the rows scored in the last attempt, a second"),
        "audit": ("map<string,double>", "In lower precision: raw F1 error against float32"),
        "error": ("string", "Why the run failed"),
    },
)
