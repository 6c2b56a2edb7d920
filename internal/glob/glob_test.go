package glob

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, s string
		want       bool
	}{
		{"", "", true},
		{"", "a", false},
		{"*", "", true},
		{"?", "", false},
		{"?", "é", true},
		{"kube-*", "kube-", true},
		{"kube-*", "Kube-system", false},
		{"*name", "app.kubernetes.io/name", true},
		{"a*b*c", "abcbc", true},
		{"a*b?", "abab", false},
		{"[ab]*", "a", false},
		{`\*`, `\x`, true},
		{strings.Repeat("*a", 50) + "b", strings.Repeat("a", 5000), false},
	} {
		if got := Match(c.pattern, c.s); got != c.want {
			t.Errorf("Match(%q, %q) = %t", c.pattern, c.s, got)
		}
	}
}

func TestMatchAny(t *testing.T) {
	if MatchAny(nil, "a") || MatchAny([]string{"b"}, "a") || !MatchAny([]string{"b", "?"}, "a") {
		t.Error("want a match exactly when one pattern fits")
	}
}

func word(random *rand.Rand, alphabet string) string {
	letters := []rune(alphabet)
	text := make([]rune, random.IntN(6))
	for i := range text {
		text[i] = letters[random.IntN(len(letters))]
	}
	return string(text)
}

func TestMatchAgreesWithRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		pattern := word(random, "aé/*?")
		oracle := regexp.MustCompile("^" + strings.NewReplacer("*", ".*", "?", ".").Replace(pattern) + "$")
		for range 20 {
			if s := word(random, "aé/*"); Match(pattern, s) != oracle.MatchString(s) {
				t.Fatalf("Match(%q, %q) = %t", pattern, s, Match(pattern, s))
			}
		}
	}
}

func TestCoversIsReflexiveAndSound(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 20000 {
		outer, inner := word(random, "ab*?"), word(random, "ab*?")
		if !Covers(inner, inner) {
			t.Fatalf("%q does not cover itself", inner)
		}
		if !Covers(outer, inner) {
			continue
		}
		for range 20 {
			if s := word(random, "ab"); Match(inner, s) && !Match(outer, s) {
				t.Fatalf("%q covers %q, but not its %q", outer, inner, s)
			}
		}
	}
}
