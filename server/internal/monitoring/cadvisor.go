package monitoring

import (
	"fmt"

	cadvisor "github.com/google/cadvisor/info/v1"

	"podagent/agent/container"
	"podagent/agent/usage"
	"podagent/internal/httpapi/promtext"
)

// sandboxImage is not empty because dashboards select a pod's network with image!="".
const sandboxImage = "localhost/podagent-sandbox"

// WriteCadvisor writes /metrics/cadvisor. machine is nil if it could not be described.
func WriteCadvisor(w *promtext.Writer, snapshot *usage.Snapshot, machine *cadvisor.MachineInfo) {
	all, networks := table{w: w}, table{w: w}
	root := identify("", "/", "", "", &usage.Pod{})
	all.add(&snapshot.Node.Figures, root)
	networks.add(&snapshot.Node.Figures, root)
	for i := range snapshot.Pods {
		pod := &snapshot.Pods[i]
		// Pods have no cgroup of their own here. The ids are those that they would have under a kubelet.
		id := "/kubepods/pod" + string(pod.UID)
		all.add(&pod.Figures, identify("", id, "", "", pod))
		if sandbox := pod.Sandbox; sandbox != nil {
			labels := identify("", id+"/"+string(sandbox.ID), sandboxImage, runName("POD", pod, sandbox.ID), pod)
			all.add(&sandbox.Figures, labels)
			networks.add(&pod.Figures, labels)
		}
		for j := range pod.Containers {
			c := &pod.Containers[j]
			all.add(&c.Figures, identify(c.Name, id+"/"+string(c.ID), c.Image, runName(c.Name, pod, c.ID), pod))
		}
	}
	all.cpu()
	all.where(hasMemory).memory()
	all.disks()
	networks.network()
	all.startTimes()
	all.measured("container_last_seen", promtext.Gauge, "When it was read, in Unix time.", func(f *usage.Figures) float64 { return float64(f.Time.Unix()) })
	writeFilesystems(w, root, &snapshot.Node)
	w.Single("container_scrape_error", promtext.Gauge, unmeasuredHelp, promtext.Bool(snapshot.Unmeasured > 0))
	writeMachine(w, machine)
}

func identify(containerName, id, image, name string, pod *usage.Pod) promtext.Labels {
	return promtext.Label("container", containerName).With("id", id).With("image", image).With("name", name).
		With("namespace", pod.Namespace).With("pod", pod.Name)
}

// runName has the prefix that older dashboards select on, whichever the runtime.
func runName(name string, pod *usage.Pod, id container.ID) string {
	return fmt.Sprintf("k8s_%s_%s_%s_%.12s", name, pod.Name, pod.Namespace, id)
}

func (t table) cpu() {
	t.w.Family("container_cpu_usage_seconds_total", promtext.Counter, cpuHelp)
	t.rows(promtext.Label("cpu", "total"), cpuSeconds)
	t.measured("container_cpu_user_seconds_total", promtext.Counter, "CPU time in user mode.", func(f *usage.Figures) float64 { return f.CPU.User.Seconds() })
	t.measured("container_cpu_system_seconds_total", promtext.Counter, "CPU time in the kernel.", func(f *usage.Figures) float64 { return f.CPU.System.Seconds() })

	known := t.where(func(f *usage.Figures) bool { return f.Limits.CPUShares > 0 })
	known.fixed("container_spec_cpu_shares", "Its weight when CPU time is short.", func(f *usage.Figures) float64 { return float64(f.Limits.CPUShares) })
	known.fixed("container_spec_cpu_period", "The period of the CPU quota, in microseconds.", func(f *usage.Figures) float64 { return float64(f.Limits.CPUPeriod) })

	limited := t.where(func(f *usage.Figures) bool { return f.Limits.CPUQuota > 0 })
	limited.fixed("container_spec_cpu_quota", "CPU time allowed in each period, in microseconds.", func(f *usage.Figures) float64 { return float64(f.Limits.CPUQuota) })
	limited.measured("container_cpu_cfs_periods_total", promtext.Counter, "Periods in which it wanted to run.", func(f *usage.Figures) float64 { return float64(f.CPU.Periods) })
	limited.measured("container_cpu_cfs_throttled_periods_total", promtext.Counter, "Periods in which it used up its quota.", func(f *usage.Figures) float64 { return float64(f.CPU.ThrottledPeriods) })
	limited.measured("container_cpu_cfs_throttled_seconds_total", promtext.Counter, "Time held back by the quota.", func(f *usage.Figures) float64 { return f.CPU.Throttled.Seconds() })
}

func (t table) memory() {
	gauge := func(name, help string, of func(*usage.Memory) uint64) {
		t.measured(name, promtext.Gauge, help, func(f *usage.Figures) float64 { return float64(of(f.Memory)) })
	}
	gauge("container_memory_usage_bytes", "Memory in use, with all file cache.", func(m *usage.Memory) uint64 { return m.Usage })
	gauge("container_memory_max_usage_bytes", "The most memory that it has used.", func(m *usage.Memory) uint64 { return m.Peak })
	gauge("container_memory_rss", "Anonymous memory, in bytes.", func(m *usage.Memory) uint64 { return m.RSS })
	gauge("container_memory_cache", "File cache, in bytes.", func(m *usage.Memory) uint64 { return m.Cache })
	gauge("container_memory_mapped_file", "Mapped files, in bytes.", func(m *usage.Memory) uint64 { return m.MappedFile })
	t.measured("container_memory_working_set_bytes", promtext.Gauge, workingSetHelp, workingSet)
	t.measured("container_memory_swap", promtext.Gauge, swapHelp, swap)
	t.measured("container_memory_failcnt", promtext.Untyped, "Times that it has hit its memory limit.", func(f *usage.Figures) float64 { return float64(f.Memory.LimitHits) })
	t.fixed("container_spec_memory_limit_bytes", "The memory limit, or 0 for none.", func(f *usage.Figures) float64 { return float64(f.Limits.Memory) })

	t.w.Family("container_memory_failures_total", promtext.Counter, "Page faults.")
	t.rows(promtext.Label("failure_type", "pgfault").With("scope", "container"), func(f *usage.Figures) float64 { return float64(f.Memory.PageFaults) })
	t.rows(promtext.Label("failure_type", "pgmajfault").With("scope", "container"), func(f *usage.Figures) float64 { return float64(f.Memory.MajorPageFaults) })
}

func (t table) disks() {
	counter := func(name, help string, of func(usage.Disk) (count uint64, known bool)) {
		t.w.Family(name, promtext.Counter, help)
		for _, s := range t.subjects {
			for _, disk := range s.Disks {
				if count, known := of(disk); known {
					t.w.SampleAt(s.labels, promtext.Label("device", disk.Device), float64(count), s.Time)
				}
			}
		}
	}
	counter("container_fs_reads_bytes_total", "Bytes read from a disk.", func(d usage.Disk) (uint64, bool) { return d.BytesRead, true })
	counter("container_fs_writes_bytes_total", "Bytes written to a disk.", func(d usage.Disk) (uint64, bool) { return d.BytesWritten, true })
	counter("container_fs_reads_total", "Reads from a disk.", func(d usage.Disk) (uint64, bool) { return d.Reads, d.Device != usage.AllDisks })
	counter("container_fs_writes_total", "Writes to a disk.", func(d usage.Disk) (uint64, bool) { return d.Writes, d.Device != usage.AllDisks })
}

func (t table) network() {
	type link = container.InterfaceUsage
	counter := func(name, help string, of func(link) uint64) {
		t.w.Family(name, promtext.Counter, help)
		for _, s := range t.subjects {
			for _, each := range s.Interfaces {
				t.w.SampleAt(s.labels, promtext.Label("interface", each.Name), float64(of(each)), s.Time)
			}
		}
	}
	counter("container_network_receive_bytes_total", "Bytes received.", func(l link) uint64 { return l.RxBytes })
	counter("container_network_receive_packets_total", "Packets received.", func(l link) uint64 { return l.RxPackets })
	counter("container_network_receive_packets_dropped_total", "Incoming packets dropped.", func(l link) uint64 { return l.RxDropped })
	counter("container_network_receive_errors_total", "Errors in receiving.", func(l link) uint64 { return l.RxErrors })
	counter("container_network_transmit_bytes_total", "Bytes sent.", func(l link) uint64 { return l.TxBytes })
	counter("container_network_transmit_packets_total", "Packets sent.", func(l link) uint64 { return l.TxPackets })
	counter("container_network_transmit_packets_dropped_total", "Outgoing packets dropped.", func(l link) uint64 { return l.TxDropped })
	counter("container_network_transmit_errors_total", "Errors in sending.", func(l link) uint64 { return l.TxErrors })
}

func writeFilesystems(w *promtext.Writer, root promtext.Labels, node *usage.Node) {
	family := func(name string, kind promtext.Kind, help string, of func(usage.Filesystem) uint64) {
		w.Family(name, kind, help)
		for _, fs := range node.Filesystems {
			w.SampleAt(root, promtext.Label("device", fs.Device), float64(of(fs)), node.Time)
		}
	}
	family("container_fs_limit_bytes", promtext.Gauge, "The size of a filesystem.", func(fs usage.Filesystem) uint64 { return fs.Capacity })
	family("container_fs_usage_bytes", promtext.Gauge, "Space used on a filesystem.", func(fs usage.Filesystem) uint64 { return fs.Used })
	family("container_fs_inodes_total", promtext.Untyped, "The inodes of a filesystem.", func(fs usage.Filesystem) uint64 { return fs.Inodes })
	family("container_fs_inodes_free", promtext.Gauge, "The free inodes of a filesystem.", func(fs usage.Filesystem) uint64 { return fs.InodesFree })
}

func writeMachine(w *promtext.Writer, machine *cadvisor.MachineInfo) {
	w.Single("machine_scrape_error", promtext.Gauge, "1 if the hardware could not be described.", promtext.Bool(machine == nil))
	if machine == nil {
		return
	}
	labels := promtext.Label("boot_id", machine.BootID).With("machine_id", machine.MachineID).With("system_uuid", machine.SystemUUID)
	gauge := func(name, help string, value float64) {
		w.Family(name, promtext.Gauge, help)
		w.Sample(labels, value)
	}
	gauge("machine_cpu_cores", "Logical CPU cores.", float64(machine.NumCores))
	gauge("machine_cpu_physical_cores", "Physical CPU cores.", float64(machine.NumPhysicalCores))
	gauge("machine_cpu_sockets", "CPU sockets.", float64(machine.NumSockets))
	gauge("machine_memory_bytes", "The machine's memory.", float64(machine.MemoryCapacity))
	gauge("machine_swap_bytes", "The machine's swap space.", float64(machine.SwapCapacity))
}
