# shellcheck shell=sh
# Prints a checksum that changes when a tracked file does, or when an ignored folder comes or goes.
set -eu
cd repo
{
  ls -d ../home
  cat .git/HEAD
  git status --porcelain --ignored=matching --ignore-submodules
  git diff --no-ext-diff --ignore-submodules "$COMMIT"
} >/tmp/state 2>/dev/null
cksum </tmp/state
