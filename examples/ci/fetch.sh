#!/bin/bash
# Usage: fetch.sh FOLDER
#
# Makes a new clone with the target branch checked out. The pull request's commits and receipts are only fetched.
#
#   REPOSITORY   The URL of the repository that the pull request would merge into
#   FORK         The URL of the one that it comes from; the same, or empty if that is gone
#   TARGET       The target branch
#   HEAD         The pull request's last commit
set -euo pipefail

if [[ ! $HEAD =~ ^[0-9a-f]{40}$ ]]; then
  echo "fetch.sh: HEAD must be a commit's full id" >&2
  exit 2
fi
export GIT_TERMINAL_PROMPT=0

git clone --quiet --no-tags --single-branch --branch="$TARGET" -- "$REPOSITORY" "$1"
cd "$1"
git fetch --quiet --no-tags --no-recurse-submodules origin \
  "$HEAD:refs/pull/head" '+refs/agentbox/receipts/*:refs/agentbox/remotes/origin/*'

if [[ -n $FORK && $FORK != "$REPOSITORY" ]]; then
  git fetch --quiet --no-tags --no-recurse-submodules -- "$FORK" \
    '+refs/agentbox/receipts/*:refs/agentbox/remotes/fork/*' ||
    echo "fetch.sh: the fork cannot be read, so only the target repository's receipts count" >&2
fi
