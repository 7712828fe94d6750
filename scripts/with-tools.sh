#!/usr/bin/env bash
# with-tools.sh NEEDS COMMAND...: gets what the checks need, and runs COMMAND with it on the PATH.
# NEEDS lists, with commas, any of docker, containerd, machines and lint. What needs no
# installing goes to the user's cache directory, and is fetched once.
set -euo pipefail

readonly lint_version=2.15.0
readonly cache=${XDG_CACHE_HOME:-$HOME/.cache}/podagent-test
readonly linter=$cache/golangci-lint-$lint_version
readonly needs=,$1,
shift
export PATH=$linter:$PATH:/usr/local/sbin:/usr/sbin:/sbin:$cache/prometheus/usr/bin

fail() {
  echo "$*" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

# want PROGRAM PACKAGE... notes the packages to install, if the program is missing.
packages=()
want() { has "$1" || packages+=("${@:2}"); }

install_packages() {
  # Fail rather than replace a package of the running Docker.
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends --no-remove --no-upgrade "$@"
}

# unpack NAME PACKAGE... is for packages that would start a service if they were installed.
unpack() {
  local partial
  partial=$(mktemp -d "$cache/$1.XXXXXX")
  (cd "$partial" && apt-get download -qq -o APT::Sandbox::User=root "${@:2}" && for deb in *.deb; do dpkg-deb -x "$deb" . && rm "$deb" || exit; done)
  rm -rf "${cache:?}/$1"
  mv "$partial" "$cache/$1"
}

get_prometheus() {
  # Later releases have promtool in a package of its own.
  if apt-cache show promtool 2>/dev/null | grep '^Package:' >/dev/null; then
    unpack prometheus prometheus promtool
  else
    unpack prometheus prometheus
  fi
}

# The cache may have outlived the libraries.
has_postgres() {
  local server
  server=$(compgen -G "$1/usr/lib/postgresql/*/bin/postgres" | head -n 1) && "$server" --version &>/dev/null
}

get_postgres() {
  local server libraries
  server=$(apt-cache depends postgresql | awk '$1 == "Depends:" && $2 ~ /^postgresql-[0-9]+$/ { print $2 }')
  # All but the large one that compiles queries.
  mapfile -t libraries < <(apt-cache depends "$server" | awk '$1 == "Depends:" && $2 ~ /^(lib|zlib)/ && $2 !~ /^libllvm/ { print $2 }')
  install_packages "${libraries[@]}"
  unpack postgres "$server"
}

has go || fail "cannot find go: install the version that go.mod names"

unpacked=()
if [[ $needs == *,docker,* || $needs == *,containerd,* ]]; then
  ((EUID == 0)) || fail "these tests start container runtimes of their own, so run them as root; 'make unit' needs no root"
  # A Docker from packages has brought containerd and runc.
  has containerd && has ctr || packages+=(containerd)
  want runc runc
  want iptables iptables
  want nft nftables
  want ip iproute2
  want make make
fi
if [[ $needs == *,docker,* ]]; then
  has dockerd && timeout 20 docker version &>/dev/null ||
    fail "cannot reach Docker: install and start Docker Engine; 'make unit' and 'make test-containerd' need none"
  want gcc gcc libc6-dev # for the race detector
  want nsenter util-linux
  want chromium chromium fonts-dejavu-core
  want curl curl
  want git git
  want systemd-analyze systemd # only verifies the unit, and is not started
  has prometheus && has promtool || unpacked+=(prometheus)
  if ! has_postgres "${PODAGENT_TEST_POSTGRES:-}"; then
    export PODAGENT_TEST_POSTGRES=$cache/postgres
    has_postgres "$PODAGENT_TEST_POSTGRES" || unpacked+=(postgres)
  fi
fi

if [[ $needs == *,machines,* ]]; then
  ((EUID == 0)) || fail "these tests build a machine's disk, so run them as root"
  want make make
  want mmdebstrap mmdebstrap debian-archive-keyring
  want mkfs.ext4 e2fsprogs
  want qemu-img qemu-utils
  arch=${PODAGENT_TEST_ARCH:-$(go env GOHOSTARCH)}
  case $arch in
    arm64) want qemu-system-aarch64 qemu-system-arm ;;
    *) want qemu-system-x86_64 qemu-system-x86 ;;
  esac
  # The packages' scripts run while the disk is built.
  [[ $arch == "$(go env GOHOSTARCH)" ]] || want arch-test arch-test qemu-user-static
fi

missing=("${packages[@]}" "${unpacked[@]}")
((${#missing[@]} == 0)) || has apt-get || fail "cannot install without apt-get; install these first: ${missing[*]}"

# The linter compiles while the packages download.
if [[ $needs == *,lint,* && $(golangci-lint version --short 2>/dev/null) != "$lint_version" ]]; then
  echo "building golangci-lint $lint_version" >&2
  GOBIN=$linter CGO_ENABLED=0 go install -trimpath "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$lint_version" &
  compiling=$!
fi
if ((${#missing[@]})); then
  echo "getting ${missing[*]}" >&2
  mkdir -p "$cache"
  apt-get update -qq
  ((${#packages[@]} == 0)) || install_packages "${packages[@]}"
  for name in "${unpacked[@]}"; do "get_$name"; done
fi
[[ -z ${compiling:-} ]] || wait "$compiling"

hash -r
exec "$@"
