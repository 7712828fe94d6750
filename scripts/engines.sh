#!/usr/bin/env bash
# engines.sh SUITE: prints the path of a folder for PODAGENT_TEST_ENGINES, with the Docker, containerd,
# runc and CNI plugins that a suite of Debian has today. They are unpacked in the user's cache, not installed.
set -euo pipefail

fail() {
  echo "$*" >&2
  exit 1
}

[[ $# == 1 && $1 =~ ^[a-z]+$ ]] || fail "name one suite of Debian, such as unstable or trixie"
readonly suite=$1
readonly home=${XDG_CACHE_HOME:-$HOME/.cache}/podagent-test/engines-$suite
readonly root=$home/root programs=$home/programs
readonly engines=(docker.io docker-cli containerd runc containernetworking-plugins)
# What they link to, and patchelf with what that links to.
readonly support=(libc6 libseccomp2 libsystemd0 libcap2 patchelf libstdc++6 libgcc-s1)

command -v apt-get >/dev/null || fail "cannot get Debian's packages without apt-get; set PODAGENT_TEST_ENGINES to a folder of programs"
# shellcheck disable=SC2016 # apt expands it
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
[[ $mirror ]] || fail "apt knows no mirror of Debian: run apt-get update, or set PODAGENT_TEST_ENGINES to a folder of programs"

mkdir -p "$home/apt/lists/partial"
exec {lock}>"$home/lock"
flock "$lock"

# The machine's settings apply, but its sources and lists are left alone.
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$home/apt/sources.list"
private_apt() {
  apt-get -qq -o Dir::Etc::SourceList="$home/apt/sources.list" -o Dir::Etc::SourceParts=/dev/null -o Dir::State::Lists="$home/apt/lists" \
    -o Dir::State::Status=/dev/null -o Dir::Cache="$home/apt" -o APT::Sandbox::User=root "$@"
}

# use_own_libraries is for programs that need a newer libc than the machine's.
# A wrapper that calls the loader would not do, since runc starts itself again through /proc/self/exe.
use_own_libraries() {
  local libraries loader program
  libraries=$(dirname "$(compgen -G "$root/usr/lib/*/libc.so.6")")
  loader=$(compgen -G "$libraries/ld-linux*")
  for program in "$programs"/* "$programs"/cni/*; do
    [[ $(ldd "$program" 2>&1) == *'not found'* ]] || continue
    "$loader" --library-path "$libraries" "$root/usr/bin/patchelf" --set-interpreter "$loader" --force-rpath --set-rpath "$libraries" "$program"
  done
}

unpack() {
  local deb program
  rm -rf "$root" "$programs" "$home/packages"
  mkdir -p "$root" "$programs"
  cd "$root"
  private_apt download "${engines[@]}" "${support[@]}"
  for deb in *.deb; do
    dpkg-deb -x "$deb" .
    rm "$deb"
  done
  for program in dockerd docker docker-proxy containerd containerd-shim-runc-v2 ctr runc; do
    mv "$(find usr/bin usr/sbin usr/libexec -type f -name "$program" 2>/dev/null | sed -n 1p)" "$programs/$program"
  done
  mv usr/lib/cni "$programs/cni"
  use_own_libraries
}

cd "$home/apt"
private_apt update --error-on=any >&2 || fail "cannot read the suite $suite of Debian"
packages=$(private_apt download --print-uris "${engines[@]}" "${support[@]}" | cut -d ' ' -f 2 | sort)
if [[ $packages != "$(cat "$home/packages" 2>/dev/null)" ]]; then
  echo "getting ${engines[*]} from $suite" >&2
  unpack >&2
  echo "$packages" >"$home/packages"
fi
echo "$programs"
