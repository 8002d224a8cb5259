#!/bin/bash
# The main job on a sample repository, with a scripted agent and no API key. Needs abx in PATH.
set -euo pipefail

sample=$(dirname "$(readlink -f "$0")")/project
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# Your own key, journal and settings stay out of it.
export AGENTBOX_STATE=$scratch/state XDG_CONFIG_HOME=$scratch/config GIT_CONFIG_GLOBAL=/dev/null
unset AGENTBOX_KEY AGENTBOX_KEY_FILE

show() {
  local word line=$
  for word; do [[ $word == *\ * ]] && line+=" \"$word\"" || line+=" $word"; done
  printf '\n%s\n' "$line"
  "$@"
}

cp -r "$sample" "$scratch/project"
cd "$scratch/project"
git init -q -b main
git add .
git -c user.name=Demo -c user.email=demo@example.invalid commit -qm "A greeting with a typo"

show abx run custom --task "Fix the failing test" --command "./scripted-agent.sh {task}" --verify ./test.sh
show abx diff last
show abx apply last
show ./test.sh
show abx export last -o receipt.json
show abx verify-receipt receipt.json --signer "$(abx id)"

printf '\nNow a copy that hides the refused host:\n'
sed 's/pastebin.example/harmless.example/' receipt.json >altered.json
if show abx verify-receipt altered.json --signer "$(abx id)"; then
  echo "The altered receipt verified, which must never happen." >&2
  exit 1
fi
printf '\nThe receipt verifies, and the altered copy does not.\n'
