package eks

import (
	"regexp"
	"strings"
)

// Selector picks pods for a profile. Its namespace, label keys and label
// values may hold * and ?.
type Selector struct {
	Namespace string            `json:"namespace"`
	Labels    map[string]string `json:"labels,omitempty"`
}

func (s Selector) matches(namespace string, labels map[string]string) bool {
	for wantKey, wantValue := range s.Labels {
		found := false
		for key, value := range labels {
			found = found || wildcard(wantKey, key) && wildcard(wantValue, value)
		}
		if !found {
			return false
		}
	}
	return wildcard(s.Namespace, namespace)
}

var wildcards = strings.NewReplacer(`\*`, ".*", `\?`, ".")

func wildcard(pattern, text string) bool {
	return regexp.MustCompile("^" + wildcards.Replace(regexp.QuoteMeta(pattern)) + "$").MatchString(text)
}
