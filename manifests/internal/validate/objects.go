package validate

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podagent/manifests/internal/report"
)

// ConfigMap reports every problem of a defaulted ConfigMap to scope.
func ConfigMap(config *corev1.ConfigMap, scope *report.Scope) {
	v := validator{Scope: scope}
	v.metadata(&config.ObjectMeta)
	for _, key := range slices.Sorted(maps.Keys(config.BinaryData)) {
		if _, twice := config.Data[key]; twice {
			v.Errorf(report.At("binaryData", key), "is also a key of data")
		}
	}
	v.support(reflect.ValueOf(config), nil)
	v.dataSize(size(config.Data) + size(config.BinaryData))
}

// Secret reports every problem of a defaulted Secret to scope.
func Secret(secret *corev1.Secret, scope *report.Scope) {
	v := validator{Scope: scope}
	v.metadata(&secret.ObjectMeta)
	if !v.Failed(report.At("data")) && !v.Failed(report.At("stringData")) {
		v.secretType(secret)
	}
	v.support(reflect.ValueOf(secret), nil)
	v.dataSize(size(secret.Data))
}

func size[T string | []byte](data map[string]T) (total int) {
	for _, value := range data {
		total += len(value)
	}
	return total
}

func (v *validator) dataSize(total int) {
	if total > corev1.MaxSecretSize {
		v.Errorf(nil, "the values add up to %d bytes, over the limit of 1 MiB; split them, or mount a hostPath", total)
	}
}

// secretType checks for what each built-in type must hold.
func (v *validator) secretType(secret *corev1.Secret) {
	has := func(key string) bool {
		_, found := secret.Data[key]
		return found
	}
	require := func(keys string, met bool) {
		if !met {
			v.Errorf(report.At("type"), "a Secret of type %s must have %s", secret.Type, keys)
		}
	}
	registries := func(key string) {
		require("the key "+key, has(key))
		var object map[string]json.RawMessage
		// The library's message may quote the value.
		if has(key) && json.Unmarshal(secret.Data[key], &object) != nil {
			v.Errorf(report.At("data", key), "must hold a valid JSON object")
		}
	}
	switch secret.Type {
	case corev1.SecretTypeDockerConfigJson:
		registries(corev1.DockerConfigJsonKey)
	case corev1.SecretTypeDockercfg:
		registries(corev1.DockerConfigKey)
	case corev1.SecretTypeBasicAuth:
		require("the key username or password", has(corev1.BasicAuthUsernameKey) || has(corev1.BasicAuthPasswordKey))
	case corev1.SecretTypeSSHAuth:
		require("a value for ssh-privatekey", len(secret.Data[corev1.SSHAuthPrivateKey]) > 0)
	case corev1.SecretTypeTLS:
		require("the keys tls.crt and tls.key", has(corev1.TLSCertKey) && has(corev1.TLSPrivateKeyKey))
	case corev1.SecretTypeServiceAccountToken:
		if !has(corev1.ServiceAccountTokenKey) {
			v.Warnf(report.At("type"), "no token is filled in: %s", noCluster)
		}
	}
}

// Claim reports every problem of a defaulted PersistentVolumeClaim to scope.
func Claim(claim *corev1.PersistentVolumeClaim, scope *report.Scope) {
	v := validator{Scope: scope}
	v.metadata(&claim.ObjectMeta)
	v.claimSpec(&claim.Spec)
	v.support(reflect.ValueOf(claim), nil)
}

func (v *validator) claimSpec(spec *corev1.PersistentVolumeClaimSpec) {
	path := report.At("spec")
	for i, mode := range spec.AccessModes {
		at := path.Key("accessModes").Index(i)
		if mode == corev1.ReadWriteOncePod {
			v.postpone(at, "a second pod would not be kept from the claim; use ReadWriteOnce")
		}
		oneOf(v, at, mode, corev1.ReadWriteOnce, corev1.ReadOnlyMany, corev1.ReadWriteMany)
	}
	if *spec.VolumeMode == corev1.PersistentVolumeBlock {
		v.refuse(path.Key("volumeMode"), "a claim is a directory; use a hostPath of type BlockDevice")
	}
	oneOf(v, path.Key("volumeMode"), *spec.VolumeMode, corev1.PersistentVolumeFilesystem, corev1.PersistentVolumeBlock)
	for _, name := range slices.Sorted(maps.Keys(spec.Resources.Requests)) {
		at := path.Key("resources", "requests", string(name))
		if name != corev1.ResourceStorage {
			v.ignore(at, "a claim requests only storage"+suggest(string(name), []string{string(corev1.ResourceStorage)}))
		}
		v.amount(at, name, spec.Resources.Requests[name])
	}
}
