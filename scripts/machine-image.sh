#!/usr/bin/env bash
# machine-image.sh ARCH: prints the path of a folder with the kernel, initrd and disk of a Debian 13 machine
# that has Docker and containerd as Debian ships them. It is built once, into the user's cache.
set -euo pipefail

fail() {
  echo "$*" >&2
  exit 1
}

# No mount of the build outlasts it.
[[ ${MACHINE_IMAGE_UNSHARED:-} ]] || MACHINE_IMAGE_UNSHARED=1 exec unshare --mount bash "$0" "$@"

[[ $# == 1 && $1 =~ ^(amd64|arm64)$ ]] || fail "name the machine's architecture: amd64 or arm64"
readonly arch=$1 suite=trixie cache=${XDG_CACHE_HOME:-$HOME/.cache}/podagent-test
image=$cache/machine-$arch-$(sha256sum <"$0" | cut -c 1-12)
readonly image work=$cache/machine-$arch.partial

readonly packages=(
  "linux-image-cloud-$arch" initramfs-tools kmod udev e2fsprogs
  systemd-sysv systemd-resolved dbus apparmor openssh-server
  docker.io docker-cli containerd containernetworking-plugins
  iproute2 iptables nftables ufw procps curl busybox-static
)

# put PATH writes its input to a file of the machine.
put() { install -D -m 644 /dev/stdin "$work/root/$1"; }

# emulate lets the packages' scripts of another architecture run. On a host with systemd, they do already.
emulate() {
  local -A names=([amd64]=x86_64 [arm64]=aarch64)
  [[ $arch == "$(dpkg --print-architecture)" ]] || arch-test "$arch" || {
    mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
    cat "/usr/lib/binfmt.d/qemu-${names[$arch]}.conf" >/proc/sys/fs/binfmt_misc/register
  }
}

install_debian() {
  local mirror check_dates=true
  # On another system there is none, and mmdebstrap has its default.
  # shellcheck disable=SC2016 # apt expands it
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
  # A mirror that is a snapshot needs this, and mmdebstrap starts with no settings.
  eval "$(apt-config shell check_dates Acquire::Check-Valid-Until)"
  # The emulated machine unpacks the initrd at each boot, so that holds only what finds the disk.
  put etc/initramfs-tools/conf.d/small <<<$'MODULES=list\nCOMPRESS=gzip\nCOMPRESSLEVEL=1'
  put usr/share/initramfs-tools/modules.d/disk <<<$'virtio_pci\nvirtio_blk\next4'
  put etc/dpkg/dpkg.cfg.d/quick <<<$'force-unsafe-io\npath-exclude=/usr/share/locale/*\npath-exclude=/usr/share/man/*'
  mmdebstrap --quiet --skip=check/empty --variant=minbase --architectures="$arch" --include="${packages[*]}" \
    --aptopt="Acquire::Check-Valid-Until \"$check_dates\"" "$suite" "$work/root" ${mirror:+"$mirror"}
  # A package that is installed in a test must last through a power cut.
  rm "$work/root/etc/dpkg/dpkg.cfg.d/quick"
}

configure() {
  put etc/hostname <<<box
  put etc/hosts <<<$'127.0.0.1 localhost\n127.0.1.1 box'
  put etc/fstab <<<'/dev/vda / ext4 errors=remount-ro 0 1'
  # These are QEMU's addresses. Its DHCP gives no default route to a machine that may reach nothing.
  put etc/systemd/network/wired.network <<<$'[Match]\nName=eth0\n[Network]\nAddress=10.0.2.15/24\nGateway=10.0.2.2\nLinkLocalAddressing=no'
  ln -sfr "$work/root/run/systemd/resolve/stub-resolv.conf" "$work/root/etc/resolv.conf"
  put etc/systemd/journald.conf.d/keep.conf <<<$'[Journal]\nStorage=persistent'
  # The engines load profiles of their own. Those of desktop programs take long to compile.
  find "$work/root/etc/apparmor.d" -maxdepth 1 -type f -not -name runc -delete
  systemctl --quiet --root="$work/root" enable systemd-networkd.service
  systemctl --quiet --root="$work/root" mask {apt-daily,apt-daily-upgrade,dpkg-db-backup,e2scrub_all,fstrim}.timer e2scrub_reap.service getty.target
}

# add_busybox leaves the image busybox:1 in /root, in the form that both engines load.
add_busybox() {
  local tree=$work/busybox/tree archive=$work/busybox/archive applet
  mkdir -p "$tree/bin" "$archive"
  mkdir -m 1777 "$tree/tmp"
  cp "$work/root/usr/bin/busybox" "$tree/bin"
  for applet in $(chroot "$work/root" busybox --list | grep -vx busybox); do ln -s busybox "$tree/bin/$applet"; done
  tar --create --file "$archive/layer.tar" --directory "$tree" .
  printf '{"architecture":"%s","os":"linux","config":{"Cmd":["sh"],"Env":["PATH=/bin"]},"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' \
    "$arch" "$(sha256sum <"$archive/layer.tar" | cut -d ' ' -f 1)" >"$archive/config.json"
  echo '[{"Config":"config.json","RepoTags":["busybox:1"],"Layers":["layer.tar"]}]' >"$archive/manifest.json"
  tar --create --file "$work/root/root/busybox.tar" --directory "$archive" config.json layer.tar manifest.json
}

mkdir -p "$cache"
exec {lock}>"$cache/machine-$arch.lock"
flock "$lock"
if [[ ! -d $image ]]; then
  echo "building a machine of Debian $suite for $arch" >&2
  rm -rf --one-file-system "$work" "$cache/machine-$arch-"*
  mkdir -p "$work/image"
  {
    emulate
    install_debian
    configure
    add_busybox
    cp "$work"/root/boot/vmlinuz-* "$work/image/kernel"
    cp "$work"/root/boot/initrd.img-* "$work/image/initrd"
    mkfs.ext4 -q -d "$work/root" "$work/image/disk" 8G
  } >&2
  mv "$work/image" "$image"
  rm -rf --one-file-system "$work"
fi
echo "$image"
