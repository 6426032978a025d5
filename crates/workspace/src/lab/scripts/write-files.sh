# shellcheck shell=sh
# Writes each numbered file in $FILES to its path. Done inside the sandbox, where a link can lead nowhere else.
set -eu
index=0
while [ -e "$FILES/$index" ]; do
  IFS= read -r path <"$FILES/$index.path"
  [ -d "${path%/*}" ] || mkdir -p "${path%/*}"
  cat "$FILES/$index" >"$path"
  index=$((index + 1))
done
