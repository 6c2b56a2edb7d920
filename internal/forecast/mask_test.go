package forecast

import "testing"

func TestMask(t *testing.T) {
	for _, c := range []struct{ secret, text, want string }{
		{"hunter2", "name is hunter2, and hunter2.", "name is (sensitive value), and (sensitive value)."},
		{"a", "a label has a key", "(sensitive value) label has (sensitive value) key"},
		{"k8s.io/code", "has k8s.io/code: use code.", "has (sensitive value): use (sensitive value)."},
		{`say "x"`, `labels = { a = "say \"x\"" }`, `labels = { a = "(sensitive value)" }`},
		{"it's", `--name 'it'\''s'`, "--name '(sensitive value)'"},
		{"(.*)", "nothing here", "nothing here"},
	} {
		if got := newMask([]string{c.secret}).apply(c.text); got != c.want {
			t.Errorf("with the secret %q: got %q, want %q", c.secret, got, c.want)
		}
	}
}
