package agent

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/internal/pod/worker"
	"podagent/agent/internal/reason"
	"podagent/agent/internal/storage/claims"
	"podagent/agent/internal/store"
	"podagent/internal/common/errclass"
	"podagent/manifests"
)

// Claim is a directory that outlives the pods that use it.
type Claim struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Path is made when a pod first mounts the claim.
	Path     string `json:"path"`
	Declared bool   `json:"declared"`
	// UsedBy lists pods as namespace/name.
	UsedBy []string `json:"usedBy"`
}

// Claims returns every claim that is declared, used or on the disk, sorted.
func (a *Agent) Claims() ([]Claim, error) {
	names, err := a.claims.List()
	if err != nil {
		return nil, err
	}
	declared := map[types.NamespacedName]bool{}
	for e := range a.pods.Snapshot().OfKind(manifests.KindClaim) {
		declared[types.NamespacedName{Namespace: e.Namespace, Name: e.Name}] = true
	}
	users := a.claimUsers()
	names = slices.AppendSeq(slices.AppendSeq(names, maps.Keys(declared)), maps.Keys(users))
	slices.SortFunc(names, func(a, b types.NamespacedName) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	var all []Claim
	for _, name := range slices.Compact(names) {
		all = append(all, Claim{
			Namespace: name.Namespace, Name: name.Name, Path: a.claims.Path(name.Namespace, name.Name), Declared: declared[name], UsedBy: users[name],
		})
	}
	return all, nil
}

func (a *Agent) claimUsers() map[types.NamespacedName][]string {
	users := map[types.NamespacedName][]string{}
	a.pods.Each(func(w *worker.Worker) {
		report := w.Report()
		for _, claim := range report.Claims {
			name := types.NamespacedName{Namespace: report.Namespace, Name: claim}
			users[name] = slices.Compact(slices.Sorted(slices.Values(append(users[name], store.KeyOf(report.PodIdentity).String()))))
		}
	})
	return users
}

// DeleteClaim deletes the data of a claim that no pod uses.
func (a *Agent) DeleteClaim(_ context.Context, namespace, name string) (Outcome, error) {
	key := store.ClaimKey(namespace, name)
	purge, err := a.detachClaim(types.NamespacedName{Namespace: namespace, Name: name})
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Outcome{}, errclass.Errorf(ErrNotFound, "%s has no data", key)
	case errors.Is(err, claims.ErrMounted):
		return Outcome{}, errclass.Mark(ErrConflict, err)
	case err != nil:
		return Outcome{}, err
	}
	a.events.Node().Normalf(reason.ClaimDeleted, "deleting the data of %s", key)
	return Outcome{Removed: []string{key.String()}}, purge()
}

// detachClaim holds the lock, so that no pod can be declared on the claim meanwhile.
func (a *Agent) detachClaim(claim types.NamespacedName) (purge func() error, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if users := a.claimUsers()[claim]; len(users) > 0 {
		return nil, errclass.Errorf(ErrConflict, "claim %s is used by %s: remove that first", claim, strings.Join(users, ", "))
	}
	if _, err := a.node.Host(); err != nil {
		return nil, errclass.Errorf(ErrConflict, "cannot tell whether a container still uses claim %s: %v", claim, err)
	}
	reports, _ := a.pods.Reports()
	for _, report := range reports {
		if report.Namespace == claim.Namespace && report.MountsUnknown() {
			return nil, errclass.Errorf(ErrConflict, "pod %s may be using claim %s: declare it again or delete it first", store.KeyOf(report.PodIdentity), claim)
		}
	}
	return a.claims.Detach(claim.Namespace, claim.Name)
}
