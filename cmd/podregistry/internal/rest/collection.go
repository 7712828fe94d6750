package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"podagent/manifests"
	"podagent/registry"
)

// maxUpdateTries bounds a PUT with no resource version that keeps meeting other writers.
const maxUpdateTries = 20

// collection serves a kind. T is what the registry stores of one. A kind that is
// not declared in manifests has no create, update or declared.
type collection[T any] struct {
	kind           manifests.Kind
	list           func(*registry.Registry, context.Context, registry.Query) ([]T, error)
	get            func(*registry.Registry, context.Context, string) (T, error)
	create, update func(*call, manifests.Object) (T, error)
	declared       func(T) manifests.Object
	// show words objects for the caller, with their present state.
	show func(*call, []T) ([]document, error)
}

// readOnly is the collection of a kind that has no labels, and shows as it is stored.
func readOnly[T any](kind manifests.Kind, list func(*registry.Registry, context.Context) ([]T, error),
	get func(*registry.Registry, context.Context, string) (T, error), show func(T) document,
) collection[T] {
	return collection[T]{
		kind: kind, get: get,
		list: func(r *registry.Registry, ctx context.Context, _ registry.Query) ([]T, error) { return list(r, ctx) },
		show: func(_ *call, stored []T) (items []document, _ error) {
			for _, each := range stored {
				items = append(items, show(each))
			}
			return items, nil
		},
	}
}

func (k collection[T]) serveList(c *call) error {
	query, err := registry.ParseQuery(c.query.Get(labelsParameter))
	if err != nil {
		return badRequestf("%v", err)
	}
	stored, err := k.list(c.registry, c.ctx, query)
	if err != nil {
		return err
	}
	items, err := k.show(c, stored)
	if err != nil {
		return err
	}
	return c.sendList(http.StatusOK, string(k.kind), items)
}

func (k collection[T]) serveOne(c *call) error {
	stored, err := k.get(c.registry, c.ctx, c.id)
	if err != nil {
		return err
	}
	items, err := k.show(c, []T{stored})
	if err != nil {
		return err
	}
	return c.send(http.StatusOK, items[0])
}

func (k collection[T]) serveCreate(c *call) error {
	created, err := k.createAll(c)
	if err != nil {
		return err
	}
	return k.sendWritten(c, http.StatusCreated, created)
}

// partialError is the failure of a POST that may have stored some of its objects.
type partialError struct {
	error
	created []string
}

func (e *partialError) Unwrap() error { return e.error }

func (k collection[T]) createAll(c *call) ([]T, error) {
	objects, err := c.parseBody(k.kind)
	if err != nil {
		return nil, err
	}
	if err := c.warnOfUnknownMachines(objects); err != nil {
		return nil, err
	}
	var created []T
	var ids []string
	for _, object := range objects {
		stored, err := k.create(c, object)
		if err != nil && len(objects) == 1 {
			return nil, err
		}
		if err != nil {
			before := "none was created before it"
			if len(ids) > 0 {
				before = "created before it: " + strings.Join(ids, ", ")
			}
			return nil, &partialError{fmt.Errorf("stopped at %q, object %d of %d: %w; %s", object.Key().Name, len(ids)+1, len(objects), err, before), ids}
		}
		created, ids = append(created, stored), append(ids, object.Key().Name)
	}
	return created, nil
}

func (k collection[T]) sendWritten(c *call, code int, written []T) error {
	items, err := k.show(c, written)
	switch {
	case err != nil:
		return fmt.Errorf("the change is stored, but its state cannot be read: %w", err)
	case len(items) == 1:
		return c.send(code, items[0])
	}
	return c.sendList(code, string(k.kind), items)
}

func (k collection[T]) serveUpdate(c *call) error {
	objects, err := c.parseBody(k.kind)
	if err != nil {
		return err
	}
	edited := objects[0]
	if len(objects) > 1 {
		return badRequestf("the body holds %d objects: PUT each to its own path", len(objects))
	}
	if id := edited.Key().Name; id != c.id {
		return invalidError{problemf(edited.Line, idField(edited), "is %q, but the path has %q: an id cannot change, so POST a new object", id, c.id)}
	}
	if err := c.warnOfUnknownMachines(objects); err != nil {
		return err
	}
	updated, err := k.replace(c, edited)
	if err != nil {
		return err
	}
	return k.sendWritten(c, http.StatusOK, []T{updated})
}

// replace pins the update to the version that the edit was completed from.
func (k collection[T]) replace(c *call, edited manifests.Object) (updated T, err error) {
	wanted, tried := edited.Value().GetResourceVersion(), ""
	for range maxUpdateTries {
		current, readErr := k.get(c.registry, c.ctx, c.id)
		if readErr != nil {
			return updated, readErr
		}
		stored := k.declared(current)
		version := stored.Value().GetResourceVersion()
		if wanted != "" && wanted != version {
			return updated, fmt.Errorf("%w: %q is at resourceVersion %s, not %s: get it again, and edit that", registry.ErrConflict, c.id, version, wanted)
		}
		if err != nil && version == tried {
			// No other writer caused that conflict, so it would come again.
			break
		}
		if slips := c.slips(stored); len(slips) > 0 {
			return updated, slips
		}
		complete, restoreErr := manifests.Restore(edited, stored)
		if restoreErr != nil {
			return updated, invalidError{problemf(edited.Line, "", "%v", restoreErr)}
		}
		tried = version
		complete.Value().SetResourceVersion(version)
		if updated, err = k.update(c, complete); !errors.Is(err, registry.ErrConflict) {
			break
		}
	}
	return updated, err
}
