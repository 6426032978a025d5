# shellcheck shell=sh
# Fetches the public submodules. One that fails is emptied, so that no other commit's files stand in for it.
export GIT_TERMINAL_PROMPT=0 GIT_ALLOW_PROTOCOL=https:http
git config --file .gitmodules --name-only --get-regexp '^submodule\..*\.path$' | {
  status=0
  while IFS= read -r key; do
    path=$(git config --file .gitmodules --get "$key")
    git submodule --quiet init -- "$path" && git submodule --quiet sync --recursive -- "$path"
    git -c url.https://github.com/.insteadOf=git@github.com: \
      submodule update --init --recursive --force --depth 1 -- "$path" </dev/null && continue
    git submodule --quiet deinit --force -- "$path" 2>/dev/null
    status=1
  done
  exit "$status"
}
