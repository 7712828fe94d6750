package sandboximage

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func archiveOf(t *testing.T, arch string) []byte {
	t.Helper()
	var archive bytes.Buffer
	if err := WriteTar(&archive, arch); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

func unpack(archive []byte) map[string][]byte {
	files := map[string][]byte{}
	reader := tar.NewReader(bytes.NewReader(archive))
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		files[must(header, err).Name] = must(io.ReadAll(reader))
	}
}

func decode[T any](content []byte) T {
	var value T
	err := json.Unmarshal(content, &value)
	return must(value, err)
}

func TestBothFormatsInTheArchiveLeadToTheProgram(t *testing.T) {
	for arch, program := range programs {
		t.Run(arch, func(t *testing.T) {
			files := unpack(archiveOf(t, arch))
			follow := func(d oci.Descriptor) []byte {
				content := files["blobs/sha256/"+d.Digest.Encoded()]
				if fmt.Sprintf("sha256:%x", sha256.Sum256(content)) != d.Digest.String() || int64(len(content)) != d.Size {
					t.Fatalf("no blob matches %+v", d)
				}
				return content
			}
			entry := decode[oci.Index](files["index.json"]).Manifests[0]
			manifest := decode[oci.Manifest](follow(entry))
			config := decode[oci.Image](follow(manifest.Config))
			classic := decode[[]dockerManifest](files["manifest.json"])[0]
			reference := must(Reference(arch))

			for what, pair := range map[string][2]string{
				"layout":         {decode[oci.ImageLayout](files["oci-layout"]).Version, "1.0.0"},
				"name":           {entry.Annotations["io.containerd.image.name"], reference},
				"index platform": {entry.Platform.Architecture, arch},
				"platform":       {config.OS + "/" + config.Architecture, "linux/" + arch},
				"diff ID":        {config.RootFS.DiffIDs[0].String(), manifest.Layers[0].Digest.String()},
				"program":        {string(unpack(follow(manifest.Layers[0]))[config.Config.Entrypoint[0][1:]]), string(must(program.executable()))},
				"classic name":   {classic.RepoTags[0], reference},
				"classic config": {string(files[classic.Config]), string(follow(manifest.Config))},
				"classic layer":  {string(files[classic.Layers[0]]), string(follow(manifest.Layers[0]))},
			} {
				if diff := cmp.Diff(pair[1], pair[0]); diff != "" {
					t.Errorf("%s (-want +got):\n%s", what, diff)
				}
			}
		})
	}
}

func TestArchiveIsDeterministic(t *testing.T) {
	if first, second := archiveOf(t, "arm64"), archiveOf(t, "arm64"); !bytes.Equal(first, second) {
		t.Error("two archives differ")
	}
}

func TestTagFollowsTheCode(t *testing.T) {
	original := programs["amd64"]
	t.Cleanup(func() { programs["amd64"] = original })
	before := must(Reference("amd64"))
	programs["amd64"] = program{original.machine, func() []byte { return slices.Concat(original.code(), []byte{0}) }}
	if after := must(Reference("amd64")); after == before {
		t.Errorf("changed code is still called %s", after)
	}
}

func TestUnknownArchitectureIsRefused(t *testing.T) {
	_, err := Reference("mips")
	for _, err := range []error{err, WriteTar(io.Discard, "mips")} {
		if err == nil || !strings.Contains(err.Error(), `"mips": only amd64 and arm64`) {
			t.Errorf("error = %v", err)
		}
	}
}
