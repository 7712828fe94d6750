package cni

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"testing"
)

func FuzzSubnet(f *testing.F) {
	f.Add(`{"name":"n","plugins":[{"ipam":{"type":"host-local","subnet":"10.1.2.3/24"}}]}`)
	f.Add(`{"plugins":[{},{"capabilities":{"portMappings":true},"ipam":{"ranges":[[{"subnet":"fd00::/64"}],[{"subnet":"10.0.0.0/8","rangeEnd":"10.0.0.9"}]]}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		network := Parse(text)
		if network == nil {
			return
		}
		written, err := json.Marshal(network)
		if again := Parse(string(written)); err != nil || !reflect.DeepEqual(again, network) {
			t.Fatalf("%+v reads back as %+v: %v", network, again, err)
		}
		subnet := network.Subnet()
		if subnet.IsValid() && (!subnet.Addr().Is4() || subnet != subnet.Masked() || !bytes.Contains(written, fmt.Appendf(nil, `/%d"`, subnet.Bits()))) {
			t.Fatalf("got the subnet %s of %s", subnet, written)
		}
	})
}
