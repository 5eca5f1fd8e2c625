# Copy this to .github/workflows/. It expects a script of your own that answers a fixed set of
# questions, and writes a row with `id`, `candidate` and `reference` for each.
name: Answers

on: pull_request

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.base_ref }}
          path: base
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: encoder-distilbert
      - name: Install
        env:
          BERTSCORE_UDF: ${{ vars.BERTSCORE_UDF }}  # its wheel, or git+URL of its repository
        run: pip install "$BERTSCORE_UDF"
      - name: Answer on both branches
        run: |
          python answer.py > new.jsonl
          (cd base && python answer.py) > old.jsonl
      - name: Check
        run: >
          bertscore check new.jsonl --against old.jsonl --model distilbert-base-uncased
          --summary "$GITHUB_STEP_SUMMARY" --report check.html
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: check
          path: check.html
