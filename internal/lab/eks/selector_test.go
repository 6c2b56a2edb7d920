package eks

import "testing"

func TestSelectorMatches(t *testing.T) {
	pod := map[string]string{"k8s-app": "kube-dns", "example.com/tier": "infra"}
	for _, tc := range []struct {
		namespace, key, value string
		want                  bool
	}{
		{"kube-system", "", "", true},
		{"kube", "", "", false},
		{"kube-*", "", "", true},
		{"kube-system*", "", "", true},
		{"kube-syste?", "", "", true},
		{"kube-system?", "", "", false},
		{"kube.system", "", "", false},
		{"[k]ube-system", "", "", false},
		{"*", "k8s-app", "kube-dns", true},
		{"*", "k8s-app", "coredns", false},
		{"*", "k8s-*", "*dns", true},
		{"*", "k8s-*", "infra", false},
		{"*", "absent", "*", false},
	} {
		s := Selector{Namespace: tc.namespace}
		if tc.key != "" {
			s.Labels = map[string]string{tc.key: tc.value}
		}
		if got := s.matches("kube-system", pod); got != tc.want {
			t.Errorf("%+v matches = %v, want %v", s, got, tc.want)
		}
	}
}
