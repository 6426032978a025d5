# shellcheck shell=sh
set -eu
node --version

with_npm() {
  # `npm ci` starts from nothing, so skip it if nothing that it reads has changed and no install script builds anything.
  inputs=$({ node --version && git ls-files --stage -- '*package.json' '*package-lock.json' '*shrinkwrap.json' '*.npmrc' '*.tgz'; } | sha256sum)
  stamp=node_modules/.plori-inputs
  if [ "$(cat "$stamp" 2>/dev/null)" = "$inputs" ] && ! git grep -qE '"(pre|post)?(install|prepare)" *:' -- '*package.json'; then
    echo 'The packages are up to date.'
    return
  fi
  rm -f "$stamp"
  if [ -n "$(git ls-files package-lock.json npm-shrinkwrap.json)" ]; then
    npm ci --prefer-offline
  else
    rm -rf node_modules
    npm install --prefer-offline --no-package-lock
  fi
  mkdir -p node_modules
  echo "$inputs" >"$stamp"
}

# Makes the package manager $1 available: the version that package.json names, else the machine's, else version $2.
provide() {
  if grep -q "\"packageManager\" *: *\"$1@" package.json; then
    command -v corepack >/dev/null || npm install --global corepack
    mkdir -p "$HOME/.local/bin"
    corepack enable --install-directory "$HOME/.local/bin" "$1"
  elif ! command -v "$1" >/dev/null; then
    npm install --global "$1@$2"
  fi
}

with_pnpm() {
  if grep -q "^lockfileVersion: '6" pnpm-lock.yaml; then provide pnpm 8; else provide pnpm 10; fi
  pnpm install --frozen-lockfile --prefer-offline
}

with_yarn() {
  provide yarn 1
  if grep -q '^__metadata:' yarn.lock; then yarn install --immutable; else yarn install --frozen-lockfile --prefer-offline; fi
}

