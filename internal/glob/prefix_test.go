package glob

import "testing"

func TestMatchPrefix(t *testing.T) {
	for _, c := range []struct {
		pattern, prefix string
		want            bool
	}{
		{"", "", true},
		{"a", "", true},
		{"", "a", false},
		{"profile/demo/*", "profile/demo/", true},
		{"profile/demo/dns/1", "profile/demo/", true},
		{"profile/d?mo/*", "profile/demo/", true},
		{"*/dns/*", "profile/demo/", true},
		{"profile/demo2/*", "profile/demo/", false},
		{"profile/demo", "profile/demo/", false},
		{"é?x", "éé", true},
	} {
		if got := MatchPrefix(c.pattern, c.prefix); got != c.want {
			t.Errorf("MatchPrefix(%q, %q) = %t", c.pattern, c.prefix, got)
		}
	}
}
