// Package store keeps the declared objects in memory and on the disk. Transactions go
// in; immutable snapshots, and the changes between them, come out. It decides nothing.
package store

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podagent/internal/host/statefile"
)

// retryAfter is how soon a failed write is tried again, if nothing else changes.
const retryAfter = 5 * time.Second

// Store is for one goroutine at a time. Its snapshots are for any number.
type Store struct {
	current *Snapshot
	watches []*Watch

	journal *statefile.Journal
	// unsaved has what is in force and not on the disk.
	unsaved Changes
	// failure is why, and retryAt when to try again, unless more pods than tornDown are gone by then.
	failure  error
	retryAt  time.Time
	tornDown int
}

// Path is the store's file in a root directory.
func Path(rootDir string) string { return filepath.Join(rootDir, "catalog.json") }

// Open loads the store under root. A damaged file is set aside and returned
// as a problem beside an empty store; the pods are then adopted again.
func Open(root string) (s *Store, problem, err error) {
	s = &Store{unsaved: noChanges()}
	switch s.journal, s.current, err = load(Path(root)); {
	case errors.Is(err, statefile.ErrDamaged):
		return s, err, nil
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, nil, fmt.Errorf("cannot read the stored pods: %w", err)
	}
	return s, nil, nil
}

// Snapshot returns what is in force.
func (s *Store) Snapshot() *Snapshot { return s.current }

func (s *Store) Begin() *Tx { return &Tx{s.current.clone(), noChanges()} }

// Apply puts a transaction in force and leaves it to Flush, so that a full disk freezes neither files nor controllers.
func (s *Store) Apply(tx *Tx) {
	if stored := tx.stored(); !stored.Empty() {
		s.unsaved.add(stored)
		s.retryAt = time.Time{}
	}
	s.publish(tx)
}

// Commit stores a transaction, with all that Apply has left, and then puts it in force. On failure
// nothing changes. A removal is stored even on a full disk, since that is how space is freed.
func (s *Store) Commit(tx *Tx, removal bool) error {
	s.retryAt = time.Time{}
	changes := noChanges()
	changes.add(s.unsaved)
	if changes.add(tx.stored()); !changes.Empty() || s.journal.Unclean() {
		if err := save(s.journal, tx.Snapshot, changes, removal); err != nil {
			return err
		}
		s.unsaved, s.failure = noChanges(), nil
	}
	s.publish(tx)
	return nil
}

// Flush stores what Apply has left, and forgets the pods that were torn down. A later pod with one of
// their UIDs must not start before that succeeds, or a restarted agent would tear it down too. After
// a failure it does nothing for a while, unless there is more to store.
func (s *Store) Flush(tornDown []types.UID) error {
	if time.Now().Before(s.retryAt) && len(tornDown) <= s.tornDown {
		return nil
	}
	tx := s.Begin()
	for _, uid := range tornDown {
		tx.DeleteTombstone(uid)
	}
	if s.failure = s.Commit(tx, len(tornDown) > 0); s.failure != nil {
		s.retryAt, s.tornDown = time.Now().Add(retryAfter), len(tornDown)
	}
	return s.failure
}

// Unsaved returns why the disk is behind, and when Flush tries again; zero if it is not.
func (s *Store) Unsaved() (retryAt time.Time, err error) { return s.retryAt, s.failure }

func (s *Store) publish(tx *Tx) {
	tx.resolveConfig()
	s.current = tx.Snapshot
	for _, w := range s.watches {
		w.pending.add(tx.changes)
	}
}

// stored leaves out the changes of status.
func (tx *Tx) stored() Changes {
	stored := Changes{map[Key]*Entry{}, tx.changes.Tombstones}
	for change := range tx.Changes() {
		if change.Stored() {
			stored.before[change.Key] = tx.changes.before[change.Key]
		}
	}
	return stored
}
