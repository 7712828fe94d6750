package rest

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"podagent/manifests"
)

const origin = "request body"

// invalidError lists the mistakes in a body, and is never empty.
type invalidError []manifests.Problem

func (e invalidError) Error() string {
	if len(e) > 1 {
		return fmt.Sprintf("%s (and %d more)", e[0], len(e)-1)
	}
	return e[0].String()
}

func problemf(line int, field, format string, args ...any) manifests.Problem {
	return manifests.Problem{Origin: origin, Line: line, Field: field, Message: fmt.Sprintf(format, args...)}
}

// replyMember matches what replies add to an object, which a client may send back.
var replyMember = regexp.MustCompile(`^((items)?\[\d+\]\.)?(warnings|currentState|peerPorts)$`)

// parseBody returns at least one object, all of them valid and of that kind.
func (c *call) parseBody(kind manifests.Kind) ([]manifests.Object, error) {
	if len(c.body) == 0 {
		return nil, badRequestf("the body is empty: send a %s as YAML or JSON, as with curl --data-binary @FILE", kind)
	}
	// Whether a machine runs privileged pods is for its agent to say.
	options := manifests.Options{Origin: origin, Cluster: true, AllowPrivileged: true}
	result := manifests.Parse(c.body, options)
	c.parsed = result
	c.warnings = slices.DeleteFunc(result.Warnings, func(p manifests.Problem) bool { return replyMember.MatchString(p.Field) })
	switch {
	case len(result.Errors) > 0:
		return nil, invalidError(result.Errors)
	case result.Skipped > 0:
		return nil, badRequestf("the body has a kind that this route does not take, as the warnings show: leave it out (Endpoints are PUT to %s%s)", endpointsPath, byID)
	case len(result.Objects) == 0:
		return nil, badRequestf("the body holds no object: send a %s", kind)
	}
	problems := invalidError(unnamed(c.body, options, result.Objects))
	lines := map[string]int{}
	for _, object := range result.Objects {
		key := object.Key()
		if key.Kind != kind {
			problems = append(problems, problemf(object.Line, "kind", "this route takes a %s, not a %s: %s", kind, key.Kind, whereTo(key.Kind)))
		} else if first, taken := lines[key.Name]; taken {
			problems = append(problems, problemf(object.Line, idField(object), "%q is also on line %d, and ids are unique across namespaces: rename one", key.Name, first))
		} else {
			lines[key.Name] = object.Line
		}
	}
	if len(problems) > 0 {
		return nil, problems
	}
	return result.Objects, nil
}

// slips returns the fields of the body that would displace one of the stored object.
func (c *call) slips(stored manifests.Object) invalidError {
	found := c.parsed.Slips(func(key manifests.Key) manifests.InForce {
		if key != stored.Key() {
			return manifests.InForce{}
		}
		return manifests.InForce{Object: stored}
	})
	return slices.DeleteFunc(found, func(p manifests.Problem) bool { return replyMember.MatchString(p.Field) })
}

// unnamed finds the pods that Parse had to number: with a file's name to go by, it names them otherwise.
func unnamed(body []byte, options manifests.Options, objects []manifests.Object) (problems []manifests.Problem) {
	numbered := func(object manifests.Object) bool {
		_, err := strconv.Atoi(object.Key().Name)
		return err == nil
	}
	if !slices.ContainsFunc(objects, numbered) {
		return nil
	}
	options.FileName = "pod-without-an-id"
	for i, object := range manifests.Parse(body, options).Objects {
		if object.Key() != objects[i].Key() {
			problems = append(problems, problemf(object.Line, "id", "is required: add one that no other pod has, such as id: web"))
		}
	}
	return problems
}

func whereTo(kind manifests.Kind) string {
	switch kind {
	case manifests.KindPod:
		return "send it to " + podsPath
	case manifests.KindReplicationController:
		return "send it to " + controllersPath
	case manifests.KindService:
		return "send it to " + servicesPath
	case manifests.KindDeployment, manifests.KindReplicaSet:
		return "write it as a ReplicationController, and send that to " + controllersPath
	default:
		return "the registry does not keep that kind, so give it to each machine's agent, in its -config directory or by POST /manifests"
	}
}

func idField(object manifests.Object) string {
	if object.Early {
		return "id"
	}
	return "metadata.name"
}
