"""Inputs and oracles that several test files share."""

import gzip
import json
import math
import os
import random
import string
import subprocess
import sys
import sysconfig
import threading
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
LAYER = 2
SCORES = ["precision", "recall", "f1"]
WORDS = (  # noqa: SIM905
    "the a we your refund parcel invoice order card bank open close send sent pay paid late lost "
    "found today on at in full was is will and for with help call shop price box team week"
).split()


def build_tiny_bert(folder, positions=64, seed=0, labels=None):
    """A random encoder whose inputs are short, so that a long text is cheap."""
    import torch
    from tokenizers import BertWordPieceTokenizer
    from transformers import BertConfig, BertForSequenceClassification, BertModel

    letters = [
        *string.ascii_lowercase,
        *string.digits,
        *string.punctuation,
        "é",
        "क",
        "़",
        "ि",
        "ल",
        "ा",
    ]
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    vocabulary += dict.fromkeys([*WORDS, *letters, *(f"##{letter}" for letter in letters)])
    torch.manual_seed(seed)
    config = BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=32,
        num_hidden_layers=3,
        num_attention_heads=4,
        intermediate_size=64,
        max_position_embeddings=positions,
        initializer_range=0.1,
    )
    if labels:
        config.id2label = dict(enumerate(labels))
    model = (BertForSequenceClassification if labels else BertModel)(config)
    with torch.no_grad():
        model.base_model.embeddings.position_embeddings.weight *= 0.3
        for name, weights in model.named_parameters():
            if name.endswith("bias"):  # they start at 0, which would hide a fault
                weights.normal_(std=0.05)
    model.save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(vocabulary), encoding="utf-8")
    settings = {"tokenizer_class": "BertTokenizer", "do_lower_case": True, "strip_accents": False}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    tokenizer = BertWordPieceTokenizer({token: at for at, token in enumerate(vocabulary)})
    tokenizer.save(str(folder / "tokenizer.json"))
    return str(folder)


def sentence(draw, words=None):
    return " ".join(draw.choices(WORDS, k=words or draw.randint(4, 14)))


def make_rows(count, seed=0):
    draw, rows = random.Random(seed), []
    for number in range(count):
        reference = sentence(draw)
        words = [w if draw.random() < 0.8 else draw.choice(WORDS) for w in reference.split()]
        rows.append(
            {
                "id": f"r{number}",
                "candidate": " ".join(words),
                "reference": reference,
                "department": ["billing", "shipping", "returns"][number % 3],
                "tier": ["gold", None][number % 2],
            }
        )
    return rows


def texts(rows):
    return [row["candidate"] for row in rows], [row["reference"] for row in rows]


def write_jsonl(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def shared_rows(name):
    path = SHARED / name
    if not path.exists():
        pytest.skip(f"It needs ../shared/{name}, which is not beside this checkout")
    with (gzip.open if name.endswith(".gz") else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def by_the_paper(folder, candidates, references, idf=False):
    """BERTScore from its definition: transformers' tokenizer and model, one text at a time."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder)
    found_in = Counter(token for text in references for token in set(tokenizer.encode(text)))

    def embed(text):
        ids = tokenizer.encode(text)
        with torch.no_grad():
            states = model(torch.tensor([ids]), output_hidden_states=True).hidden_states[LAYER][0]
        weights = [math.log((len(references) + 1) / (found_in[i] + 1)) if idf else 1.0 for i in ids]
        weights = torch.tensor([0.0, *weights[1:-1], 0.0])
        return states / states.norm(dim=1, keepdim=True), weights / weights.sum()

    scores = []
    for candidate, reference in zip(candidates, references, strict=True):
        (ours, our_weights), (theirs, their_weights) = embed(candidate), embed(reference)
        similarity = ours @ theirs.T
        p = float(similarity.max(dim=1).values @ our_weights)
        r = float(similarity.max(dim=0).values @ their_weights)
        scores.append([p, r, 2 * p * r / (p + r)])
    return scores


def read_table(output, name, run_id=None):
    """Through the deltalake package, which shares no code with the writer."""
    import pyarrow
    from deltalake import DeltaTable, QueryBuilder

    query = QueryBuilder().register("t", DeltaTable(f"{output}/{name}")).execute("select * from t")
    table = pyarrow.table(query.read_all())
    frame = pd.DataFrame(table.to_pylist(), columns=table.column_names)
    frame = frame if run_id is None else frame[frame["run_id"] == run_id]
    return frame.set_index("id").sort_index() if "id" in frame else frame


def own_environment(**extra):
    """For a process that must start its own Spark."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("PYSPARK_", "SPARK_HOME"))}
    return kept | extra


def start_command(*arguments, python=sys.executable, **options):
    return subprocess.Popen(
        [python, "-m", "bertscore_udf", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **{"env": own_environment(), **options},
    )


def run_process(*command, timeout=600, **options):
    options = {"env": own_environment(), "cwd": ROOT, **options}
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=timeout, **options
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-5000:]
    return done.stdout


def python_without(folder, names):
    """A new environment that borrows this one's libraries, but for those named."""
    run_process(sys.executable, "-m", "venv", "--without-pip", folder / "env")
    (borrowed := folder / "borrowed").mkdir()
    for each in Path(sysconfig.get_path("purelib")).iterdir():
        if not any(name in each.name for name in names):
            (borrowed / each.name).symlink_to(each)
    (next(folder.glob("env/lib/*/site-packages")) / "borrowed.pth").write_text(str(borrowed))
    return folder / "env/bin/python"


@contextmanager
def loopback_server(answer):
    """Yields its port. `answer` takes a request with its JSON, and gives a status and headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.json = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "0")
            status, headers = answer(self)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(b'{"requestId": "1"}' * (self.command == "POST"))

        do_GET = do_HEAD = do_POST

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, daemon=True).start()
        yield http.server_port
        http.shutdown()


def two_nights(count=240):
    """On the same references. On the second, half of billing's answers are wrong."""
    first, others = make_rows(count), make_rows(count, seed=1)
    second = [
        row | {"candidate": other["reference"]} if at % 6 == 0 else row
        for at, (row, other) in enumerate(zip(first, others, strict=True))
    ]
    return first, second
