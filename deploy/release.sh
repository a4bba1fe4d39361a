#!/usr/bin/env bash
# Builds the release archives and their checksums into dist/.
#   deploy/release.sh VERSION [OS/ARCH...]
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ ! ${1:-} =~ ^[0-9A-Za-z][0-9A-Za-z.+-]*$ ]]; then
  echo "usage: $0 VERSION [OS/ARCH...], such as: $0 v1.0.0" >&2
  exit 2
fi
version=$1
shift
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p dist
for platform; do
  name="assay_${version}_${platform/\//_}"
  CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} \
    go build -trimpath -ldflags "-s -w -X main.version=$version" -o "$stage/$name/assay" ./cmd/assay
  # Only tracked files, so that no stray local file is shipped.
  git ls-files -z LICENSE README.md docs examples | tar -c --null -T - | tar -x -C "$stage/$name"
  tar -czf "dist/$name.tar.gz" -C "$stage" "$name"
  echo "dist/$name.tar.gz"
done

cd dist
checksum=(sha256sum)
command -v sha256sum >/dev/null || checksum=(shasum -a 256)
"${checksum[@]}" "assay_${version}_"*.tar.gz >"assay_${version}_checksums.txt"
