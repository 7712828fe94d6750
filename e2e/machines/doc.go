// Package machines tests the installed packages on virtual machines: through
// reboots, power cuts and upgrades, under systemd and on cgroup v2.
package machines
