# shellcheck shell=sh
set -eu
node --version

with_npm() {
  # `npm ci` starts from nothing, so skip it if nothing that it reads has changed and no install script builds anything.
  inputs=$({ node --version && git ls-files --stage -- '*package.json' '*package-lock.json' '*shrinkwrap.json' '*.npmrc' '*.tgz'; } | sha256sum)
  stamp=node_modules/.plori-inputs
  if [ "$(cat "$stamp" 2>/dev/null)" = "$inputs" ] && [ -z "$(git ls-files '*binding.gyp')" ] &&
    ! git grep -qE '"(pre|post)?(install|prepare)" *:' -- '*package.json'; then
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
# Through npm, because Corepack refuses the many mirrors that serve no signatures.
provide() {
  named=$(sed -n "s/.*\"packageManager\" *: *\"$1@\([0-9][^+\"]*\).*/\1/p" package.json | head -n 1)
  found=$(cd / && COREPACK_ENABLE_NETWORK=0 "$1" --version 2>/dev/null) || found=
  if [ -n "$found" ] && [ "$found" = "${named:-$found}" ]; then return; fi
  case $1@${named:-$2} in
    yarn@1 | yarn@1.* | pnpm@*) npm install --global --force --loglevel error "$1@${named:-$2}" ;;
    *) npm install --global --force --loglevel error "@yarnpkg/cli-dist@$named" ;;
  esac
  hash -r
}

with_pnpm() {
  if grep -q "^lockfileVersion: '6" pnpm-lock.yaml; then provide pnpm 8; else provide pnpm 10; fi
  pnpm install --frozen-lockfile --prefer-offline
}

with_yarn() {
  provide yarn 1
  if grep -q '^__metadata:' yarn.lock; then yarn install --immutable; else yarn install --frozen-lockfile --prefer-offline; fi
}

