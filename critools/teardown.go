package critools

import "strings"

// tearDown makes a call that ends a sandbox's network, and repeats it once if CNI fails.
//
// Debian's bridge plugin fails when its iptables chain is already gone: always for the
// second address of an earlier release's gateway, and after a reload of the firewall. By then
// it has removed the interface, so the second call has nothing left to fail on.
func tearDown(call func() error) error {
	err := call()
	if err != nil && strings.Contains(err.Error(), "failed to destroy network") {
		return call()
	}
	return err
}
