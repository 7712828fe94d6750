package kinds

import (
	"cmp"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/utils/ptr"

	"podagent/internal/kinds/validate"
	"podagent/internal/parse/report"
)

var Secret = define(Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Secret"),
	Plural:           "secrets",
	Columns:          "Name,Type,Data,Age",
	Rules: validate.Rules{
		"Secret": {validate.Works("apiVersion kind metadata data stringData type immutable")},
	},
}, funcs[*corev1.Secret]{
	setDefaults: func(s *corev1.Secret) { s.Type = cmp.Or(s.Type, corev1.SecretTypeOpaque) },
	check:       checkSecret,
	cells:       secretCells,
	fields:      func(s *corev1.Secret) fields.Set { return fields.Set{"type": string(s.Type)} },
	config:      func(s *corev1.Secret) config { return config{nil, s.Data, ptr.Deref(s.Immutable, false)} },
})

func checkSecret(secret *corev1.Secret, v *validate.Validator) {
	mergeStringData(secret, v.Scope)
	v.Metadata(secret)
	if !v.Failed(report.At("data")) && !v.Failed(report.At("stringData")) {
		checkSecretType(v, secret)
	}
	v.Support(secret)
	checkDataSize(v, size(secret.Data))
}

// mergeStringData moves stringData over data. Problems still name the field that was written.
func mergeStringData(secret *corev1.Secret, scope *report.Scope) {
	for key, value := range secret.StringData {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[key] = []byte(value)
		scope.Spell(report.At("data", key), report.At("stringData", key))
	}
	secret.StringData = nil
}

// checkSecretType looks for what each built-in type must hold.
func checkSecretType(v *validate.Validator, secret *corev1.Secret) {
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
			v.Warnf(report.At("type"), "no token is filled in: %s", validate.NoCluster)
		}
	}
}

func secretCells(s *corev1.Secret) []string {
	return []string{s.Name, string(cmp.Or(s.Type, corev1.SecretTypeOpaque)), decimal(len(s.Data)), ageOf(s.CreationTimestamp)}
}
