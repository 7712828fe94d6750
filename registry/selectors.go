package registry

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"podagent/internal/common/errclass"
)

// Query selects objects by their labels. The zero Query matches all.
type Query struct {
	terms labels.Requirements
}

// ParseQuery reads k=v, k==v and k!=v, joined by commas.
func ParseQuery(text string) (Query, error) {
	var query Query
	if strings.TrimSpace(text) == "" {
		return query, nil
	}
	for part := range strings.SplitSeq(text, ",") {
		key, value, found := strings.Cut(part, "=")
		key, negated := strings.CutSuffix(key, "!")
		operator := selection.NotEquals
		if !negated {
			operator, value = selection.Equals, strings.TrimPrefix(value, "=")
		}
		term, err := labels.NewRequirement(strings.TrimSpace(key), operator, []string{strings.TrimSpace(value)})
		if !found || err != nil {
			return Query{}, errclass.Errorf(ErrInvalid, "cannot read %.80q in the label query: write key=value, key==value or key!=value, joined by commas", part)
		}
		query.terms = append(query.terms, *term)
	}
	return query, nil
}

// matches reports whether every term holds. k!=v holds where there is no k.
func (q Query) matches(has labels.Set) bool {
	return !slices.ContainsFunc(q.terms, func(term labels.Requirement) bool { return !term.Matches(has) })
}

// SelectedBy reports whether the pod is in the namespace and has all the selector's labels.
func (p Pod) SelectedBy(namespace string, selector map[string]string) bool {
	return p.Object.Namespace == namespace && labels.ValidatedSetSelector(selector).Matches(labels.Set(p.Object.Labels))
}

// ReplicaOf reports whether the controller counts the pod: it selects it, and no other made it.
func (p Pod) ReplicaOf(controller *corev1.ReplicationController) bool {
	return (p.Controller == "" || p.Controller == controller.Name) && p.SelectedBy(controller.Namespace, controller.Spec.Selector)
}
