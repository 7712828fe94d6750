package registry

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"podagent/internal/errclass"
)

// Query selects objects by their labels. The zero Query matches all.
type Query struct {
	terms []term
}

type term struct {
	key, value string
	equal      bool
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
		if !negated {
			value = strings.TrimPrefix(value, "=")
		}
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		if !found || len(validation.IsQualifiedName(key)) > 0 || len(validation.IsValidLabelValue(value)) > 0 {
			return Query{}, errclass.Errorf(ErrInvalid, "cannot read %.80q in the label query: write key=value, key==value or key!=value, joined by commas", part)
		}
		query.terms = append(query.terms, term{key, value, !negated})
	}
	return query, nil
}

// matches reports whether every term holds. k!=v holds where there is no k.
func (q Query) matches(labels map[string]string) bool {
	for _, t := range q.terms {
		if value, found := labels[t.key]; (found && value == t.value) != t.equal {
			return false
		}
	}
	return true
}
