# shellcheck shell=sh
set -eu
go version
[ -d vendor ] || go mod download
# Builds each test without running it. Code that does not compile is no failure of set-up.
timeout "$PLORI_WARM_SECONDS" go test -exec true ./... || true
