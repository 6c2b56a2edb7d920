package model

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-preflight/internal/glob"
)

// Selector picks pods by namespace and labels. The namespace, the keys and the
// values may hold the wildcards * and ?.
type Selector struct {
	Namespace string            `json:"namespace"`
	Labels    map[string]string `json:"labels,omitempty"`
}

// Matches reports whether the selector picks a pod.
func (s Selector) Matches(namespace string, labels map[string]string) bool {
	return glob.Match(s.Namespace, namespace) && len(s.Unmet(labels)) == 0
}

// Equal reports whether both are the same selector. No labels and empty labels are the same.
func (s Selector) Equal(other Selector) bool {
	return s.Namespace == other.Namespace && maps.Equal(s.Labels, other.Labels)
}

// CoreDNSLabels are those of the pods of EKS's CoreDNS, and CoreDNSSelector is the usual selector for them.
var (
	CoreDNSLabels   = map[string]string{"k8s-app": "kube-dns", "eks.amazonaws.com/component": "coredns"}
	CoreDNSSelector = Selector{Namespace: "kube-system", Labels: map[string]string{"k8s-app": "kube-dns"}}
)

// SelectsCoreDNS reports whether the selector picks the pods of EKS's CoreDNS.
func (s Selector) SelectsCoreDNS() bool { return s.Matches(CoreDNSSelector.Namespace, CoreDNSLabels) }

// Unmet returns the selector's label keys that the labels do not satisfy, sorted.
func (s Selector) Unmet(labels map[string]string) []string {
	return s.unmet(labels, glob.Match)
}

// Covers reports whether s picks every pod that other does.
func (s Selector) Covers(other Selector) bool {
	return glob.Covers(s.Namespace, other.Namespace) && len(s.unmet(other.Labels, glob.Covers)) == 0
}

func (s Selector) unmet(labels map[string]string, fits func(pattern, s string) bool) []string {
	var keys []string
wanted:
	for key, value := range s.Labels {
		for k, v := range labels {
			if fits(key, k) && fits(value, v) {
				continue wanted
			}
		}
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

var (
	bareKey   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)
	templates = strings.NewReplacer("${", "$${", "%{", "%%{")
)

// HCLString quotes text for a Terraform configuration, in which it stays text.
func HCLString(s string) string { return templates.Replace(strconv.Quote(s)) }

// String writes the selector as the arguments of a selector block.
func (s Selector) String() string {
	text := fmt.Sprintf("namespace = %q", s.Namespace)
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(s.Labels)) {
		format := "%q = %q"
		if bareKey.MatchString(key) {
			format = "%s = %q"
		}
		pairs = append(pairs, fmt.Sprintf(format, key, s.Labels[key]))
	}
	if len(pairs) > 0 {
		text += ", labels = { " + strings.Join(pairs, ", ") + " }"
	}
	return templates.Replace(text)
}
