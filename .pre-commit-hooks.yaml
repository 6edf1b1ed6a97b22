- id: aces-check
  name: aces check
  description: Check whether the tests of this branch deserve to be believed.
  # It runs your tests, so it needs your environment, with pytest-aces installed in it.
  language: system
  entry: aces hook pre-commit
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-push, manual]
