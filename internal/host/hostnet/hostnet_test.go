package hostnet

import "testing"

func TestDefaultInterfaceHasTheLowestMetric(t *testing.T) {
	const routes = `Iface	Destination	Gateway	Flags	RefCnt	Use	Metric	Mask
docker0	000011AC	00000000	0001	0	0	0	0000FFFF
tun0	00000000	0100080A	0003	0	0	0	00000080
wlan0	00000000	0101A8C0	0003	0	0	600	00000000
eth0	00000000	0101A8C0	0003	0	0	100	00000000
`
	if got := defaultInterface(routes); got != "eth0" {
		t.Errorf("got %q", got)
	}
}
