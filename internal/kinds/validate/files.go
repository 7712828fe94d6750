package validate

import (
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/parse/report"
)

const (
	longestFileName = 255
	longestFilePath = 1024
)

// fileTree holds the paths that one volume's items name.
type fileTree struct {
	paths []string
	items map[string]*report.Path
}

// fileVolume checks the sources whose files the agent writes.
func (v *Validator) fileVolume(source *corev1.VolumeSource, volume *report.Path) {
	tree := &fileTree{items: map[string]*report.Path{}}
	if config, at := source.ConfigMap, volume.Key("configMap"); config != nil {
		v.CheckName(at.Key("name"), config.Name, ObjectName)
		v.mode(at.Key("defaultMode"), config.DefaultMode)
		v.keyFiles(config.Items, at, tree)
	}
	if secret, at := source.Secret, volume.Key("secret"); secret != nil {
		v.CheckName(at.Key("secretName"), secret.SecretName, ObjectName)
		v.mode(at.Key("defaultMode"), secret.DefaultMode)
		v.keyFiles(secret.Items, at, tree)
	}
	if downward, at := source.DownwardAPI, volume.Key("downwardAPI"); downward != nil {
		v.mode(at.Key("defaultMode"), downward.DefaultMode)
		v.downwardFiles(downward.Items, at, tree)
	}
	if projected, at := source.Projected, volume.Key("projected"); projected != nil {
		v.mode(at.Key("defaultMode"), projected.DefaultMode)
		for i := range projected.Sources {
			v.projection(&projected.Sources[i], at.Key("sources").Index(i), tree)
		}
	}
	v.parents(tree)
}

func (v *Validator) projection(source *corev1.VolumeProjection, at *report.Path, tree *fileTree) {
	if *source != (corev1.VolumeProjection{}) {
		v.oneField(at, "configMap, secret and downwardAPI", source)
	}
	if config := source.ConfigMap; config != nil {
		v.CheckName(at.Key("configMap", "name"), config.Name, ObjectName)
		v.keyFiles(config.Items, at.Key("configMap"), tree)
	}
	if secret := source.Secret; secret != nil {
		v.CheckName(at.Key("secret", "name"), secret.Name, ObjectName)
		v.keyFiles(secret.Items, at.Key("secret"), tree)
	}
	if source.DownwardAPI != nil {
		v.downwardFiles(source.DownwardAPI.Items, at.Key("downwardAPI"), tree)
	}
}

func (v *Validator) keyFiles(items []corev1.KeyToPath, source *report.Path, tree *fileTree) {
	for i, item := range items {
		at := source.Key("items").Index(i)
		v.key(at.Key("key"), item.Key)
		v.file(at, item.Path, tree)
		v.mode(at.Key("mode"), item.Mode)
	}
}

func (v *Validator) downwardFiles(items []corev1.DownwardAPIVolumeFile, source *report.Path, tree *fileTree) {
	for i, item := range items {
		at := source.Key("items").Index(i)
		v.file(at, item.Path, tree)
		v.mode(at.Key("mode"), item.Mode)
		v.exactlyOne(at, "fieldRef and resourceFieldRef", item.FieldRef != nil, item.ResourceFieldRef != nil)
		v.fieldRef(item.FieldRef, at.Key("fieldRef"), fileFields)
		v.resourceRef(item.ResourceFieldRef, at.Key("resourceFieldRef"))
		if item.ResourceFieldRef != nil && item.ResourceFieldRef.ContainerName == "" {
			v.Errorf(at.Key("resourceFieldRef", "containerName"), "is required in a volume")
		}
	}
}

// file checks an item's path, and adds it to the tree.
func (v *Validator) file(item *report.Path, typed string, tree *fileTree) {
	at, name := item.Key("path"), path.Clean(typed)
	v.relative(at, typed)
	switch {
	case typed == "":
		v.Errorf(at, "is required")
	case name == "." || strings.HasPrefix(name, ".."):
		v.Errorf(at, `must name a file, and cannot start with ".."`)
	case len(name) > longestFilePath || slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return len(part) > longestFileName }):
		v.Errorf(at, "must be at most %d characters long, and %d between slashes", longestFilePath, longestFileName)
	case tree.items[name] != nil:
		v.Errorf(at, "%s is already the path of %s", report.Quote(name), v.Name(tree.items[name]))
	}
	if !v.Failed(at) && !v.Stopped() {
		tree.paths, tree.items[name] = append(tree.paths, name), item
	}
}

// parents reports each item whose path leads through another item's file.
func (v *Validator) parents(tree *fileTree) {
	for _, name := range tree.paths {
		for end := strings.LastIndexByte(name, '/'); end > 0; end = strings.LastIndexByte(name[:end], '/') {
			if file := tree.items[name[:end]]; file != nil {
				v.Errorf(tree.items[name].Key("path"), "%s is a file, written by %s", report.Quote(name[:end]), v.Name(file))
				break
			}
		}
	}
}

func (v *Validator) mode(at *report.Path, mode *int32) {
	const all = 0o777
	if mode != nil && slices.Contains([]int32{400, 440, 444, 500}, *mode) {
		v.Warnf(at, "%d is read as decimal, which is mode %#o; write 0%d if that is meant", *mode, *mode, *mode)
	}
	if mode == nil || *mode >= 0 && *mode <= all {
		return
	}
	if meant, err := strconv.ParseUint(strconv.Itoa(int(*mode)), 8, 32); err == nil && meant <= all {
		v.Errorf(at, "%d is read as decimal, and is out of range; write %#o, or %d in JSON", *mode, meant, meant)
		return
	}
	v.Errorf(at, "must be from 0 to 0777, which is 511 in decimal")
}
