"""The session that is there already, or else a quick and quiet local one."""

import atexit
import logging
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

from bertscore_udf.errors import SPARK_IS_MISSING, InputError, RunError, cause_of
from bertscore_udf.spark.deployment import is_under_spark_submit
from bertscore_udf.spark.submitted import DELTA_SETTINGS, submitted_session

log = logging.getLogger(__name__)

_LOCAL_SETTINGS = {
    "spark.master": "local[*,3]",  # three tries a task, so that a lost worker is no lost run
    "spark.driver.memory": "3g",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    # The JVM only moves rows here, so starting fast is worth more than its best compiler.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC "
    "-XX:ReservedCodeCacheSize=256m",
    # A job is many small queries, so compiled code must be kept and call sites not recorded.
    "spark.sql.codegen.cache.maxEntries": "2000",
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    # It starts a job for every shuffle, and has nothing to adapt with a partition a core.
    "spark.sql.adaptive.enabled": "false",
    # The cache is on local disk, and its texts and hashes would hardly shrink.
    "spark.sql.inMemoryColumnarStorage.compressed": "false",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.sql.shuffle.partitions": str(max(2, os.cpu_count() or 2)),
    "spark.sql.execution.arrow.pyspark.enabled": "true",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "2000",
}


def get_session(spark: SparkSession | None = None, catalog: bool = False) -> SparkSession:
    """Returns the active Spark session, or else starts a local one with Delta.

    Args:
        spark: A session to use in place of either.
        catalog: Have a new session use the Hive metastore, or else `./metastore_db`.
    """
    if spark := spark or SparkSession.getActiveSession():
        return spark
    builder = SparkSession.builder
    if {"SPARK_REMOTE", "DATABRICKS_RUNTIME_VERSION"} & os.environ.keys():
        return builder.getOrCreate()
    if pyspark.SparkContext._active_spark_context is not None:  # made in another thread
        return builder.getOrCreate()
    if is_under_spark_submit():
        return submitted_session(catalog)
    extra = {"spark.sql.catalogImplementation": "hive"} if catalog else {}
    return local_session(extra)


def has_session() -> bool:
    """Whether this process has started Spark, in any thread."""
    return bool(SparkSession.getActiveSession() or pyspark.SparkContext._active_spark_context)


def local_session(extra: dict[str, str]) -> SparkSession:
    _find_java()
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    settings = {**DELTA_SETTINGS, **_LOCAL_SETTINGS, **delta_jar_settings(), **extra}
    builder = SparkSession.builder.appName("bertscore").config(map=dict(settings))
    verbose = log.isEnabledFor(logging.DEBUG)
    noise = tempfile.NamedTemporaryFile(prefix="bertscore-spark-", suffix=".log")  # noqa: SIM115
    atexit.register(noise.close)
    try:
        with nullcontext() if verbose else _children_write_to(noise.fileno()):
            return builder.getOrCreate()
    except Exception as error:
        said = Path(noise.name).read_text(errors="replace")
        if "unresolved dependency" in said.lower():
            raise RunError(
                f"Spark could not fetch {delta_package()} from Maven, which it does once. "
                "Check the network and the proxy; --verbose shows the details."
            ) from error
        first = re.search(r".*(Error|Exception|Unrecognized|Invalid|No such).*", said)
        raise RunError(
            f"Spark did not start: {first[0].rstrip('.') if first else cause_of(error)}. "
            "It needs Java 17 or 21; --verbose shows the details."
        ) from error


def delta_package() -> str:
    try:
        delta = version("delta-spark")
    except PackageNotFoundError:
        raise InputError(SPARK_IS_MISSING) from None
    spark = ".".join(pyspark.__version__.split(".")[:2])
    names = {"3.": "delta-spark_2.12", "4.0.": "delta-spark_2.13"}
    name = next((names[v] for v in names if delta.startswith(v)), f"delta-spark_{spark}_2.13")
    return f"io.delta:{name}:{delta}"


def delta_jar_settings() -> dict[str, str]:
    """Jars that Ivy has fetched before go on the class path, which skips Ivy and the network."""
    group, name, delta = delta_package().split(":")
    home = Path.home() / (".ivy2" if pyspark.__version__.startswith("3.") else ".ivy2.5.2")
    jars = [home / "jars" / f"{group}_{each}-{delta}.jar" for each in (name, "delta-storage")]
    if not all(jar.is_file() for jar in jars):
        return {"spark.jars.packages": delta_package()}
    jars += home.glob(f"jars/{group}_delta-kernel-*-{delta}.jar")
    jars += sorted(home.glob("jars/io.unitycatalog_*.jar"), reverse=True)
    return {"spark.driver.extraClassPath": os.pathsep.join(map(str, jars))}


def _find_java() -> None:
    own = Path(sys.prefix) / "jdk" / "lib" / "jvm"  # where scripts/setup puts one
    if (own / "bin" / "java").is_file():
        os.environ["JAVA_HOME"] = str(own)
    elif not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise InputError("Spark needs Java 17 or 21, and none was found. Run scripts/setup.")


@contextmanager
def _children_write_to(descriptor: int) -> Iterator[None]:
    """The JVM keeps the streams that it starts with, and we take ours back."""
    sys.stdout.flush()
    sys.stderr.flush()
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    try:
        for stream in saved:
            os.dup2(descriptor, stream)
        yield
    finally:
        for stream, copy in saved.items():
            os.dup2(copy, stream)
            os.close(copy)
