# shellcheck shell=sh
# Each project gets a .venv, and is installed there in place, so that tests run the checkout's own files.
set -eu

# With several projects, these come first on the path and pick the environment of the folder that a command is in.
nearest=$HOME/.plori/nearest
mkdir -p "$nearest"
for tool in python python3 pytest; do
  cat >"$nearest/$tool" <<'SCRIPT'
#!/bin/sh
folder=$PWD
while [ -n "$folder" ] && [ ! -x "$folder/.venv/bin/${0##*/}" ]; do folder=${folder%/*}; done
PATH=${folder:+$folder/.venv/bin:}${PATH#*"${0%/*}":}
exec "${0##*/}" "$@"
SCRIPT
  chmod +x "$nearest/$tool"
done

# The names of the dependency groups for tests, or failing those, for development.
test_groups() {
  names=$(sed -n '/^\[dependency-groups\]/,/^\[/s/ *=.*//p' pyproject.toml 2>/dev/null) || true
  echo "$names" | grep -xE 'test|tests|testing' || echo "$names" | grep -x dev || true
}

# Prints the requirements of the groups named. The pip that comes with most Pythons cannot read them.
group_requirements() {
  .venv/bin/python -I - "$@" <<'SCRIPT'
import sys
try:
    import tomllib
except ImportError:
    from pip._vendor import tomli as tomllib

with open("pyproject.toml", encoding="utf-8") as file:
    groups = tomllib.loads(file.read())["dependency-groups"]
plain = lambda name: name.lower().replace("_", "-").replace(".", "-")
groups = {plain(name): entries for name, entries in groups.items()}
wanted = sys.argv[1:]
while wanted:
    for entry in groups.pop(plain(wanted.pop()), []):
        if isinstance(entry, str):
            print(entry)
        else:
            wanted.append(entry["include-group"])
SCRIPT
}

# What is compiled from these stays in the checkout, where it could pass for another commit's.
has_native_code() {
  [ -n "$(git ls-files '*.c' '*.cc' '*.cpp' '*.cxx' '*.pyx' '*.rs' '*.f90' | head -n 1)" ]
}

with_uv() {
  if ! command -v uv >/dev/null; then
    PATH=$PLORI_MACHINE_PATH python3 -m venv "$HOME/.plori/uv"
    "$HOME/.plori/uv/bin/pip" install --quiet uv
    mkdir -p "$HOME/.local/bin"
    ln -sf "$HOME/.plori/uv/bin/uv" "$HOME/.local/bin/uv"
  fi
  # Extras and groups can conflict with each other, so the plain project is the fallback.
  sync='uv sync --frozen --all-packages'
  if has_native_code; then
    # uv builds the repository's own packages again only when their metadata changes.
    sync="$sync $(awk -F'"' '/^name = /{name=$2} /^source = \{ (editable|directory) /{print "--reinstall-package=" name}' uv.lock)"
  fi
  with_groups="$sync $(test_groups | sed 's/^/--group=/')"
  $with_groups --all-extras || $with_groups || $sync
  [ -x .venv/bin/pytest ] || uv pip install --quiet --python .venv pytest || true
}

with_pip() {
  # pip never removes a package, so the environment starts afresh whenever its inputs change.
  inputs=$({ PATH=$PLORI_MACHINE_PATH python3 --version && git ls-files --stage -- '*requirements*' '*constraints*' pyproject.toml setup.py setup.cfg; } | sha256sum)
  if [ "$(cat .venv/plori-inputs 2>/dev/null)" != "$inputs" ]; then
    rm -rf .venv
    PATH=$PLORI_MACHINE_PATH python3 -m venv .venv
  fi
  install='.venv/bin/python -m pip install --quiet'
  for file in requirements.txt requirements[-_]dev.txt requirements[-_]test*.txt dev[-_]requirements.txt test[-_]requirements.txt; do
    [ ! -f "$file" ] || $install --requirement "$file"
  done
  if [ -f setup.py ] || grep -qsE '^\[(project|build-system|tool\.poetry)\]' pyproject.toml; then
    # Many applications cannot be installed at all, which matters only if that is how they get their dependencies, or if an
    # earlier build is lying there.
    if ! $install --editable '.[test,tests,testing]'; then
      if has_native_code && [ -n "$(git ls-files --others '*.so' ':!.venv' | head -n 1)" ]; then exit 1; fi
      [ -f requirements.txt ] ||
        ! grep -qsE 'install_requires|poetry\.dependencies|^dependencies *= *\[ *($|[^] ])' pyproject.toml setup.py setup.cfg ||
        exit 1
    fi
  fi
  for group in $(test_groups); do
    group_requirements "$group" >"$PLORI_SCRATCH/group.txt"
    $install --requirement "$PLORI_SCRATCH/group.txt"
  done
  [ -x .venv/bin/pytest ] || $install --retries 0 pytest || true
  echo "$inputs" >.venv/plori-inputs
}

