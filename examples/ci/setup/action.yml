name: Set up abx
description: Builds abx from this action's own commit, unless it is in PATH, and lets it make boxes.
runs:
  using: composite
  steps:
    - name: Install abx
      shell: bash
      run: '"$GITHUB_ACTION_PATH/../install.sh" >> "$GITHUB_PATH"'
