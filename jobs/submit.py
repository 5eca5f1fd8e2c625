"""spark-submit with one of conf/spark/ on top of the site's spark-defaults.conf.

Usage: python jobs/submit.py CONF [spark-submit's arguments]

Given --properties-file, Spark drops the site's defaults. Spark 4's --load-spark-defaults keeps
them, but still replaces a list, such as the site's packages, with ours.

On Kubernetes in cluster mode spark-submit exits with 0 whatever the driver did (SPARK-26365).
This exits with the driver's code.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

_LISTS = ("spark.jars.packages", "spark.sql.extensions", "spark.yarn.dist.files")
_SITES_CHOICE = (
    *("spark.sql.catalog.spark_catalog", "spark.jars.ivy"),
    "spark.kubernetes.authenticate.driver.serviceAccountName",
)
_SETTING = re.compile(r"^[ \t]*(spark\.[^\s=:]+)[ \t]*[=:]?[ \t]*(.*?)\s*$", re.M)


def merged(site: str, ours: str) -> str:
    """The site's file word for word, and then our lines. Of two for one key, the last counts."""
    theirs = dict(_SETTING.findall(re.sub(r"\\\r?\n\s*", "", site)))
    lines = []
    for key, value in _SETTING.findall(ours):
        if key in _LISTS and (listed := theirs.get(key)):
            has_its_delta = value.startswith("io.delta") and re.search(r"io\.delta[:.]", listed)
            value = listed if has_its_delta else f"{listed},{value}"
        if not (key in _SITES_CHOICE and key in theirs):
            lines.append(f"{key} {value}\n")
    return f"{site}\n\n" + "".join(lines)


def driver_is_in_a_pod(settings: str, arguments: Sequence[str]) -> bool:
    line = " ".join(arguments)
    found = dict(_SETTING.findall(settings)) | dict(re.findall(r"(spark\.\S+?)=(\S+)", line))
    found |= dict(re.findall(r"--(master|deploy-mode)[ =](\S+)", line))
    master = found.get("master") or found.get("spark.master", "")
    mode = found.get("deploy-mode") or found.get("spark.submit.deployMode")
    return master.startswith("k8s:") and mode == "cluster"


def exit_code_of_the_pod(command: Sequence[str]) -> int:
    """From the containers' final statuses, which spark-submit logs. Without them, a failure."""
    codes: list[int] = []
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as submit:
        for line in submit.stdout or ():
            print(line, end="", file=sys.stderr, flush=True)
            codes += map(int, re.findall(r"(?:^|\s|\\t)exit code: (\d+)", line))
    if not (codes or submit.returncode):
        sys.exit(
            "spark-submit did not say how the driver ended. Leave its log level at INFO, and "
            "spark.kubernetes.submission.waitAppCompletion on."
        )
    return next(filter(None, [*codes, submit.returncode]), 0)


def main(conf: str, *arguments: str) -> int:
    home = os.environ.get("SPARK_HOME")
    if (program := shutil.which("spark-submit", path=home and f"{home}/bin")) is None:
        sys.exit("spark-submit was not found. Put it on the PATH, or set SPARK_HOME.")
    usual = Path(home or Path(program).resolve().parents[1]) / "conf"
    site = Path(os.environ.get("SPARK_CONF_DIR") or usual) / "spark-defaults.conf"
    print(f"Site defaults: {site if site.is_file() else f'none at {site}'}", file=sys.stderr)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".conf") as file:
        texts = (p.read_text("utf-8") if p.is_file() else "" for p in (site, Path(conf)))
        file.write(settings := merged(*texts))
        file.flush()
        command = [program, "--properties-file", file.name, *arguments]
        is_in_a_pod = driver_is_in_a_pod(settings, arguments)
        return exit_code_of_the_pod(command) if is_in_a_pod else subprocess.call(command)


if __name__ == "__main__":
    if len(sys.argv) < 3 or not os.path.isfile(sys.argv[1]):
        sys.exit(__doc__)
    sys.exit(main(*sys.argv[1:]))
