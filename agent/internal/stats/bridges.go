package stats

import (
	"os"
	"slices"
	"strings"
)

// isContainerBridge matches a bridge of the machine with no port but containers' veths,
// whatever its name. Its traffic stays on the machine, or is counted again on the way out.
func (h *host) isContainerBridge(name string) bool {
	ports, err := os.ReadDir(h.path("sys/class/net", name, "brif"))
	return err == nil && !slices.ContainsFunc(ports, func(port os.DirEntry) bool { return !strings.HasPrefix(port.Name(), "veth") })
}
