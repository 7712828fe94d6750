package execkill

import (
	"os"
	"testing"
)

func TestNothingNew(t *testing.T) {
	self := func(pid int) bool { return pid == os.Getpid() }
	born := startOf(os.Getpid())
	if !NothingNew(born+1, self) {
		t.Error("an older process counts as new")
	}
	if NothingNew(born, self) {
		t.Error("a new process is overlooked")
	}
	if NothingNew(born+1, func(int) bool { return false }) {
		t.Error("a container out of sight counts as idle")
	}
}
