package fargate

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestNewerNamesSortFirstWhateverTheClock(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	prefix, now := strings.Repeat("p", 84), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	wantError(t, ValidatePrefix(prefix), "")
	var names []string
	for range 300 {
		now = now.Add(time.Duration(random.IntN(5)-2) * time.Minute)
		name := generateName(prefix, now, names)
		if len(names) > 0 && name >= slices.Min(names) || !GeneratedFrom(prefix, name) || ValidateName(name) != nil {
			t.Fatalf("got %s after %v", name, names)
		}
		names = append(names, name)
	}
}

func TestPrecedes(t *testing.T) {
	for name, want := range map[string]bool{"dns": false, "dns-0000000000001000": true, "dns-old": true, "a": false, "z": true} {
		if got := Precedes("dns-", name); got != want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
