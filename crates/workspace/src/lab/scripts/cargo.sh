# shellcheck shell=sh
set -eu

# The machine's toolchains are read-only. One that the project pins goes into the home; failing that, use the default.
bin=$HOME/.local/bin
for tool in cargo rustc rustdoc; do [ ! -L "$bin/$tool" ] || rm "$bin/$tool"; done
if command -v rustup >/dev/null && ! rustup which rustc >/dev/null 2>&1; then
  if RUSTUP_HOME=$HOME/.rustup rustup toolchain install --no-self-update; then
    rustc=$(RUSTUP_HOME=$HOME/.rustup rustup which rustc)
  else
    echo 'The pinned Rust toolchain cannot be installed, so the default one is used.'
    rustc=$(cd / && rustup which rustc)
  fi
  mkdir -p "$bin"
  for tool in cargo rustc rustdoc; do ln -sf "${rustc%/*}/$tool" "$bin/$tool"; done
fi

cargo fetch
# Code that does not compile is for the review to find, and is no failure of set-up. But the programs that an earlier
# commit built must not stand in for it.
timeout "$PLORI_WARM_SECONDS" cargo test --workspace --no-run || find target/debug -maxdepth 1 -type f -delete 2>/dev/null || true
