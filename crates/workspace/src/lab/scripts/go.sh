# shellcheck shell=sh
set -eu
go version

# Unless a flag says otherwise, Go ignores the vendor folder of a module written for a version before 1.14.
is_vendored() {
  case $(go env GOFLAGS) in
    *-mod=vendor*) true ;;
    *-mod=*) false ;;
    *) [ -d vendor ] && grep -qE '^go[[:space:]]+1\.(1[4-9]|[2-9][0-9])' go.mod ;;
  esac
}

is_vendored || go mod download
# Builds each test without running it. Code that does not compile is no failure of set-up.
timeout "$PLORI_WARM_SECONDS" go test -exec true ./... || true
