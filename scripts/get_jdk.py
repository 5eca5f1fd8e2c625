"""Puts conda-forge's OpenJDK into a folder, with a micromamba that it fetches if there is none."""

import io
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from urllib.request import urlopen

MICROMAMBA = "https://micro.mamba.pm/api/micromamba/{}/latest"
PLATFORMS = {
    ("Linux", "x86_64"): "linux-64",
    ("Linux", "aarch64"): "linux-aarch64",
    ("Darwin", "x86_64"): "osx-64",
    ("Darwin", "arm64"): "osx-arm64",
}


def fetch_micromamba(folder: Path) -> str:
    url = MICROMAMBA.format(PLATFORMS[platform.system(), platform.machine()])
    with urlopen(url, timeout=60) as reply, tarfile.open(fileobj=io.BytesIO(reply.read())) as tar:
        program = tar.extractfile("bin/micromamba")
        assert program is not None
        (path := folder / "micromamba").write_bytes(program.read())
    path.chmod(0o755)
    return str(path)


def main(target: Path) -> None:
    print(f"No Java 17 or 21 was found, so a JDK goes into {target}.", file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        tool = (
            shutil.which("micromamba") or shutil.which("conda") or fetch_micromamba(Path(scratch))
        )
        command = [tool, "create", "-y", "-q", "-p", str(target), "--override-channels"]
        subprocess.run(
            [*command, "-c", "conda-forge", "openjdk=17"], check=True, capture_output=True
        )


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]).resolve())
    except (OSError, KeyError, subprocess.CalledProcessError):
        sys.exit(1)  # scripts/setup says what to do
