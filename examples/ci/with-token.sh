#!/bin/bash
# Usage: with-token.sh SERVER USER COMMAND...
#
# Runs a command whose git presents $TOKEN to SERVER. The token goes into no file and no command line.
set -euo pipefail

login=$(printf '%s:%s' "$2" "$TOKEN" | base64 -w 0)
export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="http.$1/.extraHeader" GIT_CONFIG_VALUE_0="Authorization: Basic $login"
exec "${@:3}"
