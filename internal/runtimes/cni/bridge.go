package cni

import (
	"encoding/json"
	"net/netip"
)

// Bridge describes a pod network on a Linux bridge, with host ports.
type Bridge struct {
	Interface string
	Subnet    netip.Prefix
	// RangeEnd, if valid, is the last address that a pod gets.
	RangeEnd netip.Addr
	// DataDir, if set, is where host-local keeps its leases.
	DataDir string
	// Firewall lets pods out where the FORWARD chain drops by default.
	Firewall bool
}

// ConfigList returns the content of a .conflist file, for a network called "pods".
func (b Bridge) ConfigList() []byte {
	type span struct {
		Subnet   netip.Prefix `json:"subnet"`
		RangeEnd netip.Addr   `json:"rangeEnd,omitzero"`
	}
	type route struct {
		Dst string `json:"dst"`
	}
	type ipam struct {
		Type    string   `json:"type"`
		DataDir string   `json:"dataDir,omitempty"`
		Ranges  [][]span `json:"ranges"`
		Routes  []route  `json:"routes"`
	}
	type capabilities struct {
		PortMappings bool `json:"portMappings"`
	}
	type entry struct {
		Type         string       `json:"type"`
		Bridge       string       `json:"bridge,omitempty"`
		IsGateway    bool         `json:"isGateway,omitempty"`
		IPMasq       bool         `json:"ipMasq,omitempty"`
		HairpinMode  bool         `json:"hairpinMode,omitempty"`
		IPAM         ipam         `json:"ipam,omitzero"`
		Capabilities capabilities `json:"capabilities,omitzero"`
	}
	plugins := []entry{
		{
			Type: "bridge", Bridge: b.Interface, IsGateway: true, IPMasq: true, HairpinMode: true,
			IPAM: ipam{Type: hostLocal, DataDir: b.DataDir, Ranges: [][]span{{{b.Subnet, b.RangeEnd}}}, Routes: []route{{"0.0.0.0/0"}}},
		},
		{Type: "portmap", Capabilities: capabilities{PortMappings: true}},
	}
	if b.Firewall {
		plugins = append(plugins, entry{Type: "firewall"})
	}
	// Nothing here can fail to encode. Plugins before 1.0, as in Ubuntu 22.04, know no version after 0.4.0.
	text, _ := json.MarshalIndent(struct {
		CNIVersion string  `json:"cniVersion"`
		Name       string  `json:"name"`
		Plugins    []entry `json:"plugins"`
	}{"0.4.0", "pods", plugins}, "", "  ")
	return append(text, '\n')
}
