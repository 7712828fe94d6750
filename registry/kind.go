package registry

import (
	"podagent/internal/cluster"
	"podagent/internal/errclass"
)

// kind is a kind of object, as errors name it.
type kind string

const (
	kindPod        kind = "pod"
	kindController kind = "controller"
	kindService    kind = "service"
	kindMachine    kind = "machine"
)

// check refuses an id that cannot be one segment of a key.
func (k kind) check(id string) error {
	if cluster.CheckMachineName(id) != nil {
		return errclass.Errorf(ErrInvalid, "%.64q cannot name a %s: use up to 253 ASCII characters, with no space or slash", id, k)
	}
	return nil
}

func (k kind) notFound(id string) error {
	return errclass.Errorf(ErrNotFound, "there is no %s %q", k, id)
}

func (k kind) exists(id string) error {
	return errclass.Errorf(ErrAlreadyExists, "%s %q already exists: update it, or choose another id", k, id)
}

func (k kind) changed(id string) error {
	return errclass.Errorf(ErrConflict, "%s %q has changed since it was read: get it again", k, id)
}
