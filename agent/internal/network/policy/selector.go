package policy

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// selector stands in for labels.Selector, which validates every key and value again each time one is made.
type selector []metav1.LabelSelectorRequirement

// selectorOf takes nil for everything.
func selectorOf(declared *metav1.LabelSelector) selector {
	if declared == nil {
		return nil
	}
	s := slices.Clone(declared.MatchExpressions)
	for key, value := range declared.MatchLabels {
		s = append(s, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
	}
	return s
}

func (s selector) matches(labels map[string]string) bool {
	for i := range s {
		value, has := labels[s[i].Key]
		var met bool
		switch s[i].Operator {
		case metav1.LabelSelectorOpIn:
			met = has && slices.Contains(s[i].Values, value)
		case metav1.LabelSelectorOpNotIn:
			met = !has || !slices.Contains(s[i].Values, value)
		case metav1.LabelSelectorOpExists:
			met = has
		case metav1.LabelSelectorOpDoesNotExist:
			met = !has
		}
		if !met {
			return false
		}
	}
	return true
}

func (s selector) among(pods []*member) []*member {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *member) bool { return !s.matches(pod.Object.Labels) })
}
