"""`bertscore run` for spark-submit, with the same arguments."""

import sys

from bertscore_udf.cli import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
