package cluster

import (
	"cmp"
	"encoding/json"

	"k8s.io/apimachinery/pkg/types"
)

// EntryHead is what an entry of a machine's list says of itself, in any shape and
// even if it is invalid. The registry and the agent must agree on which pod it is for.
type EntryHead struct {
	Kind     scalar `json:"kind"`
	ID       scalar `json:"id"`
	UID      scalar `json:"uid"`
	UUID     scalar `json:"uuid"`
	Metadata struct {
		Name scalar `json:"name"`
		UID  scalar `json:"uid"`
	} `json:"metadata"`
	DesiredState struct {
		Manifest struct {
			ID   scalar `json:"id"`
			UUID scalar `json:"uuid"`
		} `json:"manifest"`
	} `json:"desiredState"`
}

// HeadOf leaves empty what has the wrong shape.
func HeadOf(entry json.RawMessage) (head EntryHead) {
	_ = json.Unmarshal(entry, &head)
	return head
}

// IsPod is also true of an entry that names no kind.
func (h EntryHead) IsPod() bool {
	return h.Kind == "" || h.Kind == "Pod" || h.Kind == "ContainerManifest"
}

// Name is empty if the entry gives none.
func (h EntryHead) Name() string {
	return string(cmp.Or(h.Metadata.Name, h.ID, h.DesiredState.Manifest.ID))
}

// PodUID is empty if the entry gives none.
func (h EntryHead) PodUID() types.UID {
	return types.UID(cmp.Or(h.Metadata.UID, h.UID, h.UUID, h.DesiredState.Manifest.UUID))
}

// scalar is text, or a number or truth value as it was typed, as manifests reads them. Anything else is empty.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(s)) != nil && data[0] != '{' && data[0] != '[' {
		*s = scalar(data)
	}
	return nil
}
