name: aces check
description: Check whether the tests of a pull request deserve to be believed.
inputs:
  base:
    description: >-
      The git ref to compare with. By default it is the pull request's base branch, or the commit
      before a push to the default branch, or else the default branch.
    default: ""
  args:
    description: More flags for aces check and pytest, separated by spaces.
    default: ""
  label:
    description: >-
      A pull request with this label is trusted with the acceptances and settings that it brings.
    default: aces-trusted
  python:
    description: The interpreter that has your project and its tests' dependencies.
    default: python
  working-directory:
    description: The folder in which you run pytest.
    default: .
runs:
  using: composite
  steps:
    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      # Through variables, so that no branch name or input is read as shell code.
      env:
        BASE: ${{ inputs.base }}
        ARGS: ${{ inputs.args }}
        PYTHON: ${{ inputs.python }}
        HAS_LABEL: ${{ contains(github.event.pull_request.labels.*.name, inputs.label) }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        BEFORE: ${{ github.event.before || github.event.merge_group.base_sha }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action"
