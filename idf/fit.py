"""`bertscore idf` for spark-submit, with the same arguments."""

import sys

from bertscore_udf.cli import main

if __name__ == "__main__":
    main(["idf", *sys.argv[1:]])
