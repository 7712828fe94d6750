package registry

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/internal/cluster"
	"podagent/internal/common/errclass"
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

// save commits value in the place of stored, which must have the given version
// if there is one, and then sets that. The same value is not written again.
func (t *txn) save(k kind, resourceVersion *string, stored keyValue, value []byte) error {
	same := bytes.Equal(value, stored.value)
	if err := cmp.Or(t.checkVersion(k, *resourceVersion, stored, same), k.checkSize(stored.id(), value)); err != nil {
		return err
	}
	if same {
		*resourceVersion = version(stored.revision)
		return nil
	}
	t.unchanged(stored)
	t.put(stored.key, value)
	if err := t.commit(); err != nil {
		return err
	}
	*resourceVersion = version(t.revision)
	return nil
}

// remove deletes an object, readable or not, along with what also adds to the transaction.
func (r *Registry) remove(ctx context.Context, k kind, prefix, id string, also func(*txn, keyValue)) error {
	var tried keyValue
	return r.do(ctx, func(t *txn) error {
		stored, err := t.existing(k, prefix, id)
		if err != nil {
			return t.unlessDeleted(err)
		}
		if t.maybeCommitted && stored.created != tried.created {
			// This is a successor.
			return nil
		}
		tried = stored
		t.unchanged(stored)
		t.delete(stored.key)
		also(t, stored)
		return t.commit()
	})
}

// fetch reads the object that is stored under prefix and id.
func fetch[T any](ctx context.Context, r *Registry, k kind, prefix, id string, decode func(keyValue) (T, error)) (T, error) {
	return transact(ctx, r, func(t *txn) (value T, err error) {
		stored, err := t.existing(k, prefix, id)
		if err != nil {
			return value, err
		}
		return decode(stored)
	})
}

func (t *txn) existing(k kind, prefix, id string) (keyValue, error) {
	if err := k.check(id); err != nil {
		return keyValue{}, err
	}
	stored, err := t.get(prefix + id)
	if err == nil && !stored.exists() {
		err = k.notFound(id)
	}
	return stored, err
}

func (k kind) checkSize(id string, value []byte) error {
	if len(value) > maxObject {
		return errclass.Errorf(ErrInvalid, "cannot store %s %q: it takes %d KiB in etcd, and the limit is %d KiB; make it smaller", k, id, kib(len(value)), kib(maxObject))
	}
	return nil
}

func kib(bytes int) int { return (bytes + 1023) >> 10 }

// stamp gives a new object its identity.
func stamp(meta *metav1.ObjectMeta) {
	meta.UID = cmp.Or(meta.UID, types.UID(uuid.NewString()))
	meta.CreationTimestamp, meta.ResourceVersion = metav1.Now().Rfc3339Copy(), ""
}

// inherit gives an edited object the identity of the stored one.
func (k kind) inherit(edited, stored *metav1.ObjectMeta) error {
	switch {
	case edited.UID != "" && edited.UID != stored.UID:
		return k.otherUID(stored.Name, stored.UID, edited.UID)
	case edited.Namespace != stored.Namespace:
		return errclass.Errorf(ErrInvalid, "cannot move %s %q from namespace %q to %q: delete it and create it again", k, stored.Name, stored.Namespace, edited.Namespace)
	}
	edited.UID, edited.CreationTimestamp = stored.UID, stored.CreationTimestamp
	return nil
}

func (k kind) otherUID(id string, has, wanted types.UID) error {
	return errclass.Errorf(ErrConflict, "%s %q has UID %q, not %.64q: get it again", k, id, has, wanted)
}

// checkVersion refuses an edit of another version than the stored one. If the
// edit is already there after a commit with no answer, that commit made the difference.
func (t *txn) checkVersion(k kind, wanted string, stored keyValue, same bool) error {
	if wanted == "" || wanted == version(stored.revision) || same && t.maybeCommitted {
		return nil
	}
	return k.changed(stored.id())
}

// unlessDeleted takes an absence after a commit with no answer for that commit's work.
func (t *txn) unlessDeleted(err error) error {
	if t.maybeCommitted && errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
