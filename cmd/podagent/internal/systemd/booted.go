package systemd

import "os"

// Booted reports whether systemd manages this machine, as sd_booted does.
func Booted() bool {
	info, err := os.Lstat("/run/systemd/system")
	return err == nil && info.IsDir()
}
