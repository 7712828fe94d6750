package store

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/internal/pod/podspec"
	"podagent/agent/source"
	"podagent/manifests"
)

func open(t testing.TB, root string) *Store {
	t.Helper()
	s, problem, err := Open(root)
	if problem != nil || err != nil {
		t.Fatal(problem, err)
	}
	return s
}

func commit(t testing.TB, s *Store, text string) {
	t.Helper()
	tx := s.Begin()
	tx.Declare(Holder{source.KindAPI, "/manifests"}, manifests.Parse([]byte(text), manifests.Options{}).Objects[0], nil)
	if err := s.Commit(tx, false); err != nil {
		t.Fatal(err)
	}
}

func config(kind, name, value string) string {
	member := map[string]string{"ConfigMap": "data", "Secret": "stringData"}[kind]
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": %q, "metadata": {"name": %q}, %q: {"value": %q}}`, kind, name, member, value)
}

// The fixtures are never edited or made again: see agent/testdata/README.md.
func TestEveryFormatOpensWithItsChanges(t *testing.T) {
	for _, format := range []string{"format1", "format2"} {
		root := t.TempDir()
		if err := os.CopyFS(root, os.DirFS("testdata/"+format)); err != nil {
			t.Fatal(err)
		}
		// The second store reads what the first one wrote.
		for round := range 2 {
			s := open(t, root)
			var got []string
			for e := range s.Snapshot().OfKind(manifests.KindPod) {
				pod := s.Snapshot().Declaration(e)
				name, _, _ := strings.Cut(pod.Name, "-")
				got = append(got, fmt.Sprintf("%s runs %s with %s", name, pod.Pod.Spec.Containers[0].Image, pod.Config.All()[0].Secret.Data["value"]))
			}
			for _, pod := range s.Snapshot().Tombstones() {
				got = append(got, pod.Name+" is removed")
			}
			if want := []string{"edited runs app:2 with one", "web runs app:1 with one", "leaving is removed"}; !slices.Equal(got, want) {
				t.Errorf("%s, round %d: got %q, want %q", format, round, got, want)
			}
			commit(t, s, config("ConfigMap", "added", "x"))
		}
	}
}

func TestSnapshotOutlastsChanges(t *testing.T) {
	s := open(t, t.TempDir())
	var snapshots []*Snapshot
	for i := range 100 {
		snapshots = append(snapshots, s.Snapshot())
		commit(t, s, config("ConfigMap", fmt.Sprint("c", i), "x"))
		abandoned := s.Begin()
		abandoned.Delete(Key{Kind: manifests.KindConfigMap, Namespace: "default", Name: "c0"})
	}
	for i, snapshot := range snapshots {
		if all, held := slices.Collect(snapshot.All()), snapshot.ObjectsOf(Holder{source.KindAPI, "/manifests"}); len(all) != i || len(held) != i {
			t.Errorf("snapshot %d has %d entries, and %d in its index", i, len(all), len(held))
		}
	}
}

func TestSecretThatACrashLeftIsErased(t *testing.T) {
	root, encoded := t.TempDir(), "Zmlyc3Qh"
	s := open(t, root)
	commit(t, s, config("Secret", "key", "first!"))
	before, _ := os.ReadFile(Path(root))
	commit(t, s, config("Secret", "key", "second"))
	after, _ := os.ReadFile(Path(root))
	if err := os.WriteFile(Path(root), slices.Concat(before, after[len(before):]), 0o600); err != nil || !strings.Contains(string(before), encoded) {
		t.Fatalf("%v: %s", err, before)
	}
	err := open(t, root).Flush(nil)
	if left, _ := os.ReadFile(Path(root)); err != nil || strings.Contains(string(left), encoded) || !strings.Contains(string(left), "c2Vjb25k") {
		t.Errorf("%v: %s", err, left)
	}
}

func BenchmarkSecretEdit(b *testing.B) {
	for _, megabytes := range []int{0, 100} {
		b.Run(fmt.Sprint("beside ", megabytes, " MB"), func(b *testing.B) {
			s := open(b, b.TempDir())
			for i := range megabytes {
				commit(b, s, config("ConfigMap", fmt.Sprint("c", i), strings.Repeat("x", 1e6)))
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				commit(b, s, config("Secret", "key", fmt.Sprint(i)))
			}
		})
	}
}

// That may be what frees the space, so it does not wait for the next try.
func TestTornDownPodIsForgottenAtOnceOnAFullDisk(t *testing.T) {
	root := t.TempDir()
	commit(t, open(t, root), config("ConfigMap", "kept", "x"))
	s := open(t, root)
	s.journal.Abandon()
	tx := s.Begin()
	tx.PutTombstone(podspec.Declaration{PodIdentity: container.PodIdentity{UID: "gone"}})
	s.Apply(tx)
	for _, tornDown := range [][]types.UID{nil, {"gone"}} {
		if err := os.Symlink("/dev/full", Path(root)+".new"); err != nil {
			t.Fatal(err)
		}
		err := s.Flush(tornDown)
		if _, leaving := s.Snapshot().Tombstone("gone"); (err != nil) != (tornDown == nil) || leaving != (tornDown == nil) {
			t.Fatalf("with %q torn down: %v, and leaving is %t", tornDown, err, leaving)
		}
	}
}
