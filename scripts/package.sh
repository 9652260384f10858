#!/usr/bin/env bash
# Replaces the packages in the folder $2 with those of the finished build in $1. Further arguments are for cpack.
set -euo pipefail
umask 022
mkdir -p "$2"
out=$(readlink -f "$2")
rm -f "$out"/flyball*.{deb,tar.gz}
trap 'rm -rf "$out/_CPack_Packages"' EXIT
cpack --config "$1/CPackConfig.cmake" -B "$out" "${@:3}" | sed -n 's/^CPack: - package: \(.*\) generated\.$/\1/p'
