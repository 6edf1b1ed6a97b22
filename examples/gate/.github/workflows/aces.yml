name: aces
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
  push:
    branches: [main] # code scanning compares each pull request with this
permissions:
  contents: read
  actions: read # these two are for the SARIF upload
  security-events: write
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - run: pip install --editable . pytest # or however you install what your tests need
      - uses: OWNER/pytest-aces@main # the repository that you got pytest-aces from
        with:
          args: --aces-html=aces.html --aces-sarif=aces.sarif
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: aces
          path: aces.html
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() && hashFiles('aces.sarif') != '' }}
        with:
          sarif_file: aces.sarif
