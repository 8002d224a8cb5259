# The merge check on GitHub. Save it in .github/workflows/, and follow docs/ci.md.
# YOUR-ORG/libagentbox is your copy of libagentbox, and COMMIT is the full id of one of its commits.
name: Receipts

# GitHub takes this event's workflow from the default branch. On pull_request, it would run the pull request's own.
on:
  pull_request_target:
    # List only protected branches: the target's policy and agentbox.toml are trusted.
    branches: [main]
    types: [opened, reopened, synchronize, labeled, closed]

permissions: {}

jobs:
  merge-check:
    # A skipped job counts as a passed check, so skip it for nothing else.
    if: ${{ !github.event.pull_request.merged }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: YOUR-ORG/libagentbox/examples/ci/action@COMMIT
        with:
          # The act of adding the label approves one commit. A label that stays on approves no later one.
          approved: >-
            ${{ github.event.action == 'labeled'
            && github.event.label.name == 'agentbox-approved'
            && github.event.sender.type == 'User'
            && github.event.sender.id != github.event.pull_request.user.id
            && github.event.pull_request.head.sha || '' }}

  # A fork's receipts would go when the fork does.
  keep-receipts:
    if: ${{ github.event.action == 'closed' && github.event.pull_request.merged }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
    steps:
      - uses: YOUR-ORG/libagentbox/examples/ci/keep@COMMIT
