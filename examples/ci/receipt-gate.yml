# A GitHub workflow that lets a pull request be merged only with a receipt for exactly its change.
# The runner needs abx. The author runs `abx pr`, which attaches the receipt to the last commit as a note.
on: pull_request
permissions:
  contents: read
jobs:
  receipt:
    runs-on: self-hosted
    env:
      BASE: ${{ github.event.pull_request.base.sha }}
      HEAD: ${{ github.event.pull_request.head.sha }}
    steps:
      # The target branch decides whose keys count and what a box may do, not the pull request.
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          fetch-depth: 0
      - name: Fetch the change and its receipt
        run: |
          git fetch origin "$HEAD" +refs/notes/receipts:refs/notes/receipts
          git notes --ref receipts show "$HEAD" > "$RUNNER_TEMP/receipt.json"
      - name: Verify the receipt, and repeat its checks
        run: |
          abx trust
          abx verify-receipt "$RUNNER_TEMP/receipt.json" --signers .github/signers \
            --base "$(git merge-base "$BASE" "$HEAD")" --head "$HEAD" \
            --require-passed --require-check "make test" --rerun
