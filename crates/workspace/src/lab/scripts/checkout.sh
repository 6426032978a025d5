# shellcheck shell=sh
# Moves the checkout to $COMMIT. Unchanged files keep their times, and ignored files stay.
set -eu
mkdir -p home repo/.git
cd repo

# Of the old Git folder only the index, which knows what is unchanged, and fetched submodules are kept.
find .git -mindepth 1 -maxdepth 1 ! -name index ! -name modules -exec rm -rf {} +
if [ ${#COMMIT} = 64 ]; then format=sha256; else format=sha1; fi
git init --quiet --template= --object-format="$format"
mkdir -p .git/info .git/objects/info
echo "$MIRROR/objects" >.git/objects/info/alternates
ln -s "$MIRROR/shallow" .git/shallow
echo "$COMMIT" >.git/HEAD
printf '%s\n' target/ node_modules/ .venv/ __pycache__/ '*.egg-info/' >.git/info/exclude
printf '[gc]\nauto = 0\n[checkout]\nworkers = 0\n[user]\nname = Plori\nemail = plori@localhost\n' >>.git/config
git config remote.origin.url "$ORIGIN"

# An unreadable object makes Git complain and skip the file, without always failing.
git read-tree --reset -u "$COMMIT"
git clean -ffdq
test -z "$(git ls-files --deleted)"
