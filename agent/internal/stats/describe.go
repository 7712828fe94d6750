package stats

import (
	"fmt"
	"slices"
	"sync"
	"time"

	cadvisor "github.com/google/cadvisor/info/v1"
	"github.com/google/cadvisor/lib/fs"
	"github.com/google/cadvisor/lib/machine"
	"github.com/google/cadvisor/lib/utils/sysfs"
)

// descriptionLife spares a walk of sysfs for each request, and still lets a
// disk that was plugged in show soon.
const descriptionLife = 10 * time.Second

type description struct {
	mu   sync.Mutex
	info *cadvisor.MachineInfo
}

func (h *host) describe() (*cadvisor.MachineInfo, error) {
	h.description.mu.Lock()
	defer h.description.mu.Unlock()
	if info := h.description.info; info != nil && time.Since(info.Timestamp) < descriptionLife {
		return info, nil
	}
	info, err := machine.Info(sysfs.NewRealSysFs(), fsInfo{host: h}, true)
	if err != nil {
		return nil, fmt.Errorf("cannot describe the machine: %w", err)
	}
	info.NetworkDevices = slices.DeleteFunc(info.NetworkDevices, func(link cadvisor.NetInfo) bool { return isEngineBridge(link.Name) })
	h.description.info = info
	return info, nil
}

// fsInfo has the one method that machine.Info calls.
type fsInfo struct {
	fs.FsInfo
	host *host
}

func (f fsInfo) GetGlobalFsInfo() ([]fs.Fs, error) {
	local, err := f.host.localFilesystems()
	list := make([]fs.Fs, len(local))
	for i, each := range local {
		list[i] = fs.Fs{
			DeviceInfo: fs.DeviceInfo{Device: each.device, Major: uint(each.major), Minor: uint(each.minor)},
			Type:       fs.FsType(each.kind),
			Capacity:   each.capacity,
		}
		if each.inodes > 0 {
			list[i].Inodes = &each.inodes
		}
	}
	return list, err
}
