name: Keep a pull request's receipts
description: Copies the receipts that a merged pull request names into this repository. It runs none of its code.
inputs:
  token:
    description: Writes to the repository
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - name: Install abx
      shell: bash
      run: '"$GITHUB_ACTION_PATH/../install.sh" >> "$GITHUB_PATH"'

    - name: Copy the receipts
      shell: bash
      env:
        TOKEN: ${{ inputs.token }}
        REPOSITORY: ${{ github.event.pull_request.base.repo.clone_url }}
        FORK: ${{ github.event.pull_request.head.repo.clone_url }}
        TARGET: ${{ github.event.pull_request.base.ref }}
        HEAD: ${{ github.event.pull_request.head.sha }}
      run: |
        signed_in=("$GITHUB_ACTION_PATH/../with-token.sh" "$GITHUB_SERVER_URL" x-access-token)
        "${signed_in[@]}" "$GITHUB_ACTION_PATH/../fetch.sh" "$RUNNER_TEMP/keep-receipts"
        cd "$RUNNER_TEMP/keep-receipts"
        # The target branch now holds the pull request's agentbox.toml, which has no say here.
        "${signed_in[@]}" abx receipts push --manifest /dev/null --remote origin "$HEAD"
