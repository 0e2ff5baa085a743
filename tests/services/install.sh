#!/usr/bin/env bash
# Installs the servers and the browser that `make test-services` needs, or says how to.
set -euo pipefail
cd "$(dirname "$0")/../.."

has() { command -v "$1" >/dev/null || compgen -G ".services/*/bin/$1" >/dev/null; }

packages=()
has initdb || compgen -G "/usr/lib/postgresql/*/bin/initdb" >/dev/null || packages+=(postgresql)
has redis-server || packages+=(redis-server)
has chromium || has chromium-browser || has google-chrome || packages+=(chromium)

if ((${#packages[@]})); then
  if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${packages[@]}"
  else
    echo "Missing: ${packages[*]}. Put them on the PATH. On Debian:" >&2
    echo "  sudo apt-get install ${packages[*]}" >&2
    exit 1
  fi
fi

if ! has minio; then
  for tool in micromamba mamba conda; do
    if command -v "$tool" >/dev/null; then
      "$tool" create -q -y -p "$PWD/.services/minio" -c conda-forge minio-server
      exit
    fi
  done
  echo "Missing: minio. Put it on the PATH, or install micromamba and run this again." >&2
  exit 1
fi
