package cni

const (
	// OwnPlugin and Loopback are the names under which the agent's program is a plugin.
	OwnPlugin = "podagent"
	Loopback  = "loopback"
	// AddressAnnotation is where OwnPlugin finds a sandbox's address.
	AddressAnnotation = "podagent.address"
)

// Own returns the content of a .conflist file that leaves the network to the agent.
func Own() []byte {
	return []byte(`{
  "cniVersion": "1.0.0",
  "name": "podagent",
  "plugins": [
    {"type": "` + OwnPlugin + `", "capabilities": {"io.kubernetes.cri.pod-annotations": true}}
  ]
}
`)
}

// IsOwn reports whether the agent's program gives the network its addresses.
func (n *Network) IsOwn() bool { return n != nil && n.Plugins[0].Type == OwnPlugin }
