// Package sandboximage makes the image whose one process holds a pod's
// namespaces. The program in it is assembled here, so nothing is pulled,
// compiled or kept as a binary.
package sandboximage

import (
	"archive/tar"
	"bytes"
	_ "crypto/sha256" // go-digest finds its hash through the crypto registry.
	"encoding/json"
	"fmt"
	"io"
	"path"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

const (
	// With a host in the name, every runtime spells it the same way and none
	// looks for it in a public registry.
	repository  = "localhost/podagent-sandbox"
	tagLength   = 12
	programName = "sandbox"
	user        = "65535:65535"
)

// Reference names the image for arch, "amd64" or "arm64". The tag changes
// whenever the content does.
func Reference(arch string) (string, error) {
	image, err := assemble(arch)
	if err != nil {
		return "", err
	}
	return image.reference(), nil
}

// WriteTar writes the image for arch, always as the same bytes. The archive is
// both an OCI layout and what `docker save` wrote before that, so Docker with
// either image store and containerd all take it.
func WriteTar(w io.Writer, arch string) error {
	image, err := assemble(arch)
	if err != nil {
		return err
	}
	if err := writeArchive(w, image.files()...); err != nil {
		return fmt.Errorf("cannot write the sandbox image: %w", err)
	}
	return nil
}

type image struct {
	platform      oci.Platform
	config, layer blob
}

func assemble(arch string) (image, error) {
	program, known := programs[arch]
	if !known {
		return image{}, fmt.Errorf("cannot make a sandbox image for %q: only amd64 and arm64 are supported", arch)
	}
	executable, err := program.executable()
	if err != nil {
		return image{}, err
	}
	var layer bytes.Buffer
	if err := writeArchive(&layer, file{programName, 0o555, executable}); err != nil {
		return image{}, err
	}
	made := image{
		platform: oci.Platform{OS: "linux", Architecture: arch},
		layer:    blob{oci.MediaTypeImageLayer, layer.Bytes()},
	}
	created := epoch()
	made.config = blob{oci.MediaTypeImageConfig, encode(oci.Image{
		Created:  &created,
		Platform: made.platform,
		Config:   oci.ImageConfig{User: user, Entrypoint: []string{"/" + programName}},
		RootFS:   oci.RootFS{Type: "layers", DiffIDs: []digest.Digest{made.layer.digest()}},
		History:  []oci.History{{Created: &created, CreatedBy: "podagent"}},
	})}
	return made, nil
}

// encode is for the documents of an image, in which nothing can fail to be marshalled.
func encode[T any](document T) []byte {
	content, _ := json.Marshal(document)
	return content
}

func (i image) tag() string       { return i.config.digest().Encoded()[:tagLength] }
func (i image) reference() string { return repository + ":" + i.tag() }

// dockerManifest is an entry of manifest.json, which Docker's classic store reads.
type dockerManifest struct {
	Config   string
	RepoTags []string
	Layers   []string
}

func (i image) files() []file {
	version := specs.Versioned{SchemaVersion: 2}
	manifest := blob{oci.MediaTypeImageManifest, encode(oci.Manifest{
		Versioned: version,
		MediaType: oci.MediaTypeImageManifest,
		Config:    i.config.descriptor(),
		Layers:    []oci.Descriptor{i.layer.descriptor()},
	})}
	entry := manifest.descriptor()
	entry.Platform = &i.platform
	entry.Annotations = map[string]string{"io.containerd.image.name": i.reference(), oci.AnnotationRefName: i.tag()}

	index := encode(oci.Index{Versioned: version, MediaType: oci.MediaTypeImageIndex, Manifests: []oci.Descriptor{entry}})
	layout := encode(oci.ImageLayout{Version: oci.ImageLayoutVersion})
	classic := encode([]dockerManifest{{i.config.path(), []string{i.reference()}, []string{i.layer.path()}}})
	return []file{
		{oci.ImageBlobsDir + "/", 0o755, nil},
		{path.Dir(manifest.path()) + "/", 0o755, nil},
		{i.layer.path(), 0o444, i.layer.content},
		{i.config.path(), 0o444, i.config.content},
		{manifest.path(), 0o444, manifest.content},
		{oci.ImageIndexFile, 0o444, index},
		{oci.ImageLayoutFile, 0o444, layout},
		{"manifest.json", 0o444, classic},
	}
}

type blob struct {
	mediaType string
	content   []byte
}

func (b blob) digest() digest.Digest { return digest.SHA256.FromBytes(b.content) }

func (b blob) path() string {
	return path.Join(oci.ImageBlobsDir, digest.SHA256.String(), b.digest().Encoded())
}

func (b blob) descriptor() oci.Descriptor {
	return oci.Descriptor{MediaType: b.mediaType, Digest: b.digest(), Size: int64(len(b.content))}
}

// file is a directory if its name ends in a slash.
type file struct {
	name    string
	mode    int64
	content []byte
}

func writeArchive(w io.Writer, files ...file) error {
	archive := tar.NewWriter(w)
	for _, f := range files {
		header := tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(f.content)), ModTime: epoch(), Format: tar.FormatUSTAR}
		if err := archive.WriteHeader(&header); err != nil {
			return err
		}
		if _, err := archive.Write(f.content); err != nil {
			return err
		}
	}
	return archive.Close()
}

func epoch() time.Time { return time.Unix(0, 0).UTC() }
