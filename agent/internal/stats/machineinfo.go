package stats

import (
	"fmt"
	"slices"
	"time"

	cadvisor "github.com/google/cadvisor/info/v1"
	"github.com/google/cadvisor/lib/fs"
	"github.com/google/cadvisor/lib/machine"
	"github.com/google/cadvisor/lib/utils/sysfs"
)

// descriptionLife spares a walk of sysfs for each request, and still lets a
// disk that was plugged in show soon.
const descriptionLife = 10 * time.Second

// MachineInfo describes the hardware. The result is shared, and must not be changed.
func (c *Collector) MachineInfo() (*cadvisor.MachineInfo, error) {
	c.describing.Lock()
	defer c.describing.Unlock()
	if info := c.description; info != nil && time.Since(info.Timestamp) < descriptionLife {
		return info, nil
	}
	info, err := machine.Info(sysfs.NewRealSysFs(), fsInfo{host: c.host}, true)
	if err != nil {
		return nil, fmt.Errorf("cannot describe the machine: %w", err)
	}
	info.NetworkDevices = slices.DeleteFunc(info.NetworkDevices, func(link cadvisor.NetInfo) bool { return c.host.isContainerBridge(link.Name) })
	c.description = info
	return info, nil
}

// fsInfo has the one method that machine.Info calls.
type fsInfo struct {
	fs.FsInfo
	host *host
}

func (f fsInfo) GetGlobalFsInfo() ([]fs.Fs, error) { return f.host.localFilesystems() }
