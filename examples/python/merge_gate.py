"""Lets a commit be merged only if a key that you trust attests that its very tree passed your check.

    merge_gate.py RECEIPT SIGNER COMMIT CHECK
"""

import subprocess
import sys
from pathlib import Path

import agentbox

receipt, signer, commit, check = sys.argv[1:]
tree = subprocess.check_output(["git", "rev-parse", "--verify", "--end-of-options", commit + "^{tree}"], text=True)

verified = agentbox.verify_receipt(Path(receipt), signer=signer)
run = verified.run
if not verified or run is None:
    sys.exit(f"refused: the receipt is {verified.verdict} ({verified.reason})")
if not run.passed or check not in [each.command for each in run.checks]:
    sys.exit(f"refused: run {run.id} did not pass `{check}`")
if run.patch is None or run.patch.tree != tree.strip():
    sys.exit(f"refused: {commit} is not the tree that was checked")
print(f"ok: {commit} is what run {run.id} checked")
