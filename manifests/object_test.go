package manifests

import "testing"

func TestKindsThatAreNotKeptAreNamedAsReleased(t *testing.T) {
	for kind, want := range map[Kind]string{"Node": "node//a", "Other": "other//a"} {
		if got := (Key{Kind: kind, Name: "a"}).String(); got != want || kind.APIVersion() != "v1" {
			t.Errorf("got %s of %s, want %s of v1", got, kind.APIVersion(), want)
		}
	}
}
