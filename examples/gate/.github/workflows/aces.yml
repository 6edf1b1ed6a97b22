name: Tests
on: pull_request
permissions:
  contents: read
  security-events: write # for the SARIF upload
jobs:
  aces:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install -r requirements-dev.txt # yours, with pytest-aces in it
      - run: pytest --aces --aces-html=aces.html --aces-sarif=aces.sarif
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: aces
          path: aces.html
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() }}
        with:
          sarif_file: aces.sarif
