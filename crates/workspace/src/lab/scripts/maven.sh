# shellcheck shell=sh
set -eu

# Maven ignores the proxy variables, and later commands must not look for a network.
mkdir -p "$HOME/.m2"
echo '<settings><offline>true</offline></settings>' >"$HOME/.m2/settings.xml"
settings=$PLORI_SCRATCH/settings.xml
echo "<settings><proxies><proxy><host>127.0.0.1</host><port>${HTTPS_PROXY##*:}</port></proxy></proxies></settings>" >"$settings"

mvn --batch-mode --quiet --settings "$settings" -Dmaven.compiler.failOnError=false test-compile
# Surefire fetches its provider only when it has tests to run, so start them and stop them at once.
timeout "$PLORI_WARM_SECONDS" mvn --batch-mode --quiet --settings "$settings" --fail-never -Dsurefire.timeout=1 test || true
