package critools

import (
	"fmt"
	"os"
	"strings"

	"podagent/agent/container"
	"podagent/internal/host/netns"
)

// trafficIn counts that of the network namespace at path.
func trafficIn(path string) ([]container.InterfaceUsage, error) {
	namespace, err := netns.OpenPath(path)
	if err != nil {
		return nil, err
	}
	defer namespace.Close()
	var table []byte
	err = netns.Do(namespace, func() (err error) {
		table, err = os.ReadFile("/proc/thread-self/net/dev")
		return err
	})
	return parseTraffic(string(table)), err
}

// parseTraffic leaves out the headings and the loopback interface.
func parseTraffic(table string) (links []container.InterfaceUsage) {
	for line := range strings.Lines(table) {
		var link container.InterfaceUsage
		var other uint64
		_, err := fmt.Sscan(strings.Replace(line, ":", " ", 1), &link.Name,
			&link.RxBytes, &link.RxPackets, &link.RxErrors, &link.RxDropped, &other, &other, &other, &other,
			&link.TxBytes, &link.TxPackets, &link.TxErrors, &link.TxDropped)
		if err == nil && link.Name != "lo" {
			links = append(links, link)
		}
	}
	return links
}
