#!/bin/sh
# Installs or upgrades podagent with no package manager: install.sh [PROGRAM]
# PREFIX (/usr/local) moves the program; DESTDIR stages all files under another root.
set -eu

here=$(dirname "$0")
program=${1:-$here/podagent}
prefix=${PREFIX:-/usr/local}
stage=${DESTDIR:-}
settings=$stage/etc/podagent/podagent.env
unit=$stage/etc/systemd/system/podagent.service

fail() {
  echo "install.sh: $*" >&2
  exit 1
}

[ -f "$program" ] || fail "there is no program at $program; in a checkout, run: make build && sudo make install"
[ -n "$stage" ] || [ "$(id -u)" = 0 ] || fail "run this as root, or set DESTDIR"
case $prefix in
  *[!A-Za-z0-9/._-]* | [!/]*) fail "PREFIX must be an absolute path of letters, digits and ._-" ;;
esac
if [ -z "$stage" ] && [ -e /usr/lib/systemd/system/podagent.service ]; then
  fail "podagent is installed from a package, which this would hide; upgrade or remove that"
fi

umask 022
mkdir -p "$stage$prefix/bin" "$stage/etc/podagent/manifests" "$(dirname "$unit")"
# A rename, so that a restart at this moment finds a whole program.
install -m 755 "$program" "$stage$prefix/bin/podagent.new"
mv -f "$stage$prefix/bin/podagent.new" "$stage$prefix/bin/podagent"
sed -e "s|^ExecStart=/usr/|ExecStart=$prefix/|" -e '/^Documentation=/d' "$here/systemd/podagent.service" >"$unit"
[ -e "$settings" ] || install -m 600 "$here/systemd/podagent.env" "$settings"

if [ -z "$stage" ] && [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  systemctl try-restart podagent.service
fi
echo "Installed $stage$prefix/bin/podagent. Manifests go in /etc/podagent/manifests, settings in /etc/podagent/podagent.env."
echo "Next: podagent doctor && systemctl enable --now podagent"
