package source

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"podagent/manifests"
)

func TestFilesListsOnlyManifests(t *testing.T) {
	dir := t.TempDir()
	counted := []string{"1", "A.YAML", "b.yml", "c.Json", "d.manifest", "e.pod", "f", "g.v2.yaml"}
	ignored := []string{".a.yaml", "a.yaml~", "a~", "#a#", "#a.yaml#", "4913", "5036", "a.yaml.bak", "a.swp",
		"a.yaml.orig", "a.yaml.dpkg-old", "a.yaml.rpmnew", "README.md", "a.", "sub/a.yaml", "sub.yaml/a.yaml"}
	var want []string
	for _, name := range counted {
		save(t, dir+"/"+name, "x")
		want = append(want, dir+"/"+name)
	}
	for _, name := range ignored {
		save(t, dir+"/"+name, "x")
	}
	point(t, dir+"/x-dir.yaml", "sub")
	point(t, dir+"/y-file.yaml", "sub/a.yaml")
	point(t, dir+"/z-dangling.yaml", "nowhere")
	want = append(want, dir+"/y-file.yaml", dir+"/z-dangling.yaml")

	got, err := Files(dir + "/")
	must(t, err)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	_, err = Files(dir + "/missing")
	expectError(t, err, "cannot list "+dir+"/missing: no such file")
}

func TestReadFile(t *testing.T) {
	dir := t.TempDir()
	save(t, dir+"/largest", strings.Repeat("x", manifests.MaxSize))
	if data, err := ReadFile(dir + "/largest"); err != nil || len(data) != manifests.MaxSize {
		t.Errorf("read %d bytes, error %v", len(data), err)
	}

	save(t, dir+"/huge", "")
	must(t, os.Truncate(dir+"/huge", manifests.MaxSize+1))
	must(t, unix.Mkfifo(dir+"/fifo", 0o600))
	point(t, dir+"/device", "/dev/zero")
	point(t, dir+"/dangling", "gone")
	point(t, dir+"/loop", "loop")
	for name, want := range map[string]string{
		"huge":     "larger than the limit of 4 MiB",
		"fifo":     "not a regular file",
		"device":   "not a regular file",
		"dangling": `it is a symlink to "gone", which does not exist`,
		"loop":     "too many levels",
		"missing":  "no such file",
	} {
		_, err := ReadFile(dir + "/" + name)
		expectError(t, err, "cannot read "+dir+"/"+name+": "+want)
	}
}
