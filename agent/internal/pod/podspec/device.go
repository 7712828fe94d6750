package podspec

// DeviceNode tells one device node from another, and from most of its successors.
type DeviceNode struct {
	Number uint64 `json:"number"`
	Inode  uint64 `json:"inode"`
}
