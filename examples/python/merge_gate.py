"""Lets a commit be merged only if a key that you trust attests that its very tree passed your check.

    merge_gate.py RECEIPT SIGNER COMMIT CHECK
"""

import sys
from pathlib import Path

import agentbox

receipt, signer, commit, check = sys.argv[1:]
verified = agentbox.verify_receipt(Path(receipt), signer=signer)
if unmet := verified.unmet(head=commit, passed=True, checks=[check]):
    sys.exit("refused: " + "; ".join(unmet))
print(f"ok: {commit} is what run {verified.stream} checked")
