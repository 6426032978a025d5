# shellcheck shell=bash
# Installs what building and serving need on Debian or Ubuntu. Sourced by deploy/up and tests/run, in the checkout's root.

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 2
}

has() { command -v "$1" >/dev/null; }

as_root() {
  if ((EUID == 0)); then
    "$@"
  else
    has sudo || die "this step needs root, and sudo is not installed: $*"
    sudo "$@"
  fi
}

apt_install() {
  has apt-get || die "missing: $*. Install their equivalents for this system, then run this again"
  say "Installing $*"
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  if [[ -z ${apt_is_fresh:-} ]]; then
    as_root "${apt[@]}" update || say "Some package lists could not be updated; going on with the rest"
    apt_is_fresh=yes
  fi
  as_root "${apt[@]}" install --yes --no-install-recommends "$@" >&2
}

# Each argument is PROGRAM_OR_FILE:PACKAGE.
ensure_packages() {
  local pair missing=()
  for pair; do
    [[ $pair == /* && -e ${pair%:*} ]] || has "${pair%:*}" || missing+=("${pair#*:}")
  done
  ((${#missing[@]} == 0)) || apt_install "${missing[@]}"
}

ensure_base() {
  ensure_packages git:git cc:build-essential make:make curl:curl bwrap:bubblewrap python3:python3 \
    /etc/ssl/certs/ca-certificates.crt:ca-certificates
  python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
}

ensure_postgres() {
  if has postgres || compgen -G '/usr/lib/postgresql/*/bin/postgres' >/dev/null; then return; fi
  apt_install postgresql-common
  # Plori needs only the programs. Left alone, the package would also start a server on port 5432.
  as_root mkdir -p /etc/postgresql-common/createcluster.d
  echo 'create_main_cluster = false' | as_root tee /etc/postgresql-common/createcluster.d/plori.conf >/dev/null
  apt_install postgresql
}

# is_at_least FOUND WANTED
is_at_least() { [[ -n $1 ]] && printf '%s\n' "$2" "$1" | sort --version-sort --check=quiet; }

rustc_version() { { rustc --version 2>/dev/null || true; } | cut -d' ' -f2; }

ensure_rust() {
  local wanted
  wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
  is_at_least "$(rustc_version)" "$wanted" && return
  PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
  is_at_least "$(rustc_version)" "$wanted" && return
  say "Installing Rust $wanted"
  has rustup || curl --proto '=https' --silent --show-error --fail https://sh.rustup.rs |
    sh -s -- -y --no-modify-path --profile minimal --default-toolchain "$wanted"
  rustup toolchain install --profile minimal "$wanted"
  export RUSTUP_TOOLCHAIN=$wanted
}

# Debian 12 and Ubuntu 24.04 package Node 18, which is too old for the Action and its linters.
ensure_node() {
  export PLORI_TOOLS=${PLORI_TOOLS:-$PWD/.tools}
  PATH=$PLORI_TOOLS/bin:$PATH
  if has npm && is_at_least "$(node --version 2>/dev/null | tr -d v)" 20.19; then return; fi
  say "Installing Node.js in $PLORI_TOOLS"
  tests/install-tools "$PLORI_TOOLS" node
  hash -r
}

restricts_user_namespaces() { grep -qsx 1 /proc/sys/kernel/apparmor_restrict_unprivileged_userns; }

# Ubuntu 24.04 lets only programs with an AppArmor profile make user namespaces, which the sandbox is built from.
# The argument is the program's absolute path, or an AppArmor pattern.
allow_user_namespaces() {
  restricts_user_namespaces || return 0
  local name
  name=plori-$(cksum <<<"$1" | cut -d' ' -f1)
  [[ -f /etc/apparmor.d/$name ]] && return
  say "Letting $1 create user namespaces (/etc/apparmor.d/$name)"
  printf 'abi <abi/4.0>,\n\nprofile %s "%s" flags=(unconfined) {\n  userns,\n}\n' "$name" "$1" |
    as_root tee "/etc/apparmor.d/$name" >/dev/null
  as_root apparmor_parser --replace "/etc/apparmor.d/$name"
}

# Replaces this shell with the command. Under systemd, it gets a cgroup of its own to divide among its sandboxes.
exec_with_cgroup() {
  local scope=(systemd-run --quiet --scope --property Delegate=yes)
  ((EUID == 0)) || scope+=(--user)
  if [[ -d /run/systemd/system ]] && "${scope[@]}" true 2>/dev/null; then exec "${scope[@]}" "$@"; fi
  exec "$@"
}
