# Runs an agent on a task, and opens a pull request with its receipt. Save it in .github/workflows/, and follow docs/ci.md.
# YOUR-ORG/libagentbox is your copy of libagentbox, and COMMIT is the full id of one of its commits.
name: Run an agent

on:
  workflow_dispatch:
    inputs:
      task:
        description: What the agent should do
        type: string
        required: true

permissions: {}

jobs:
  agent:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: write
      pull-requests: write
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false

      - uses: YOUR-ORG/libagentbox/examples/ci/setup@COMMIT

      - name: Install the agent
        run: npm install --global @anthropic-ai/claude-code@2.1.358

      # The checks are those in agentbox.toml. If one fails, the job ends here.
      - name: Run it in a box
        env:
          # In a variable the task stays text. Written into the script, it would be code.
          TASK: ${{ inputs.task }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          abx trust
          # The runner obeys lines such as ::add-mask::, and the agent can print anything.
          resume=$(od -An -N16 -tx8 /dev/urandom | tr -d ' ')
          echo "::stop-commands::$resume"
          trap 'printf "\n::%s::\n" "$resume"' EXIT
          abx run claude --task="$TASK" --timeout 60m

      - name: Sign the receipt, and open the pull request
        env:
          SIGNING_KEY: ${{ secrets.AGENTBOX_SIGNING_KEY }}
          # A pull request that is opened with the job's own token does not start the merge check.
          GH_TOKEN: ${{ secrets.AGENTBOX_PR_TOKEN || github.token }}
        run: |
          key=$(mktemp -p "$RUNNER_TEMP")
          trap 'rm -f "$key"' EXIT
          printf '%s\n' "${SIGNING_KEY:?add the secret AGENTBOX_SIGNING_KEY}" > "$key"
          unset SIGNING_KEY
          # shellcheck disable=SC2016 # Git expands it, so that the token is in no file.
          git config "credential.$GITHUB_SERVER_URL.helper" '!echo username=x-access-token; echo "password=$GH_TOKEN"; :'
          abx pr --sign-with "$key"
