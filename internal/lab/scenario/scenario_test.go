package scenario

import (
	"slices"
	"testing"
)

func TestRegistry(t *testing.T) {
	seen := map[string]bool{}
	for _, s := range All() {
		if seen[s.Name] {
			t.Errorf("two scenarios are named %s", s.Name)
		}
		seen[s.Name] = true
		if s.Description == "" || len(s.steps) == 0 || !slices.IsSorted(s.RootCauses) {
			t.Errorf("%s needs a description, steps and sorted root causes", s.Name)
		}
	}
}
