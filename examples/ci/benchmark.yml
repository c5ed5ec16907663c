# Copy this to .github/workflows/, and change the three values under `env`.
# The baseline is a file in your repository. Write it, and renew it, with:
#   steelyard benchmark export EVALUATION --output benchmarks/baseline.json
name: Benchmark

on: pull_request

permissions:
  contents: read

env:
  BENCHMARK: benchmarks/jobs.py:benchmark
  CANDIDATE: benchmarks/jobs.py:solve
  BASELINE: benchmarks/baseline.json

jobs:
  benchmark:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install
        # List Steelyard there by its Git URL, beside what your candidate needs.
        run: pip install -r requirements.txt
      - name: Evaluate
        shell: bash
        run: |
          steelyard run "$BENCHMARK" --candidate "$CANDIDATE" --json > "$RUNNER_TEMP/run.json"
          echo "EVALUATION=$(jq -r .evaluation "$RUNNER_TEMP/run.json")" >> "$GITHUB_ENV"
      - name: Compare with the baseline
        shell: bash
        run: |
          steelyard report "$BASELINE" "$EVALUATION" --output report.html
          steelyard report "$BASELINE" "$EVALUATION" --fail-on-regression >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: benchmark-report
          path: report.html
