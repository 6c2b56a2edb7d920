package planned

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// uses returns some subnets that a resource with these could be using.
func uses(random *rand.Rand, s Subnets) []string {
	alone := slices.DeleteFunc(slices.Clone(s.Choices), func(c SubnetChoice) bool { return c.NeverAlone })
	i := random.IntN(len(alone) + 1)
	switch {
	case i == len(alone) && s.Lost && len(s.Others) > 0:
		return []string{s.Others[random.IntN(len(s.Others))]}
	case i == len(alone) && s.Lost:
		return []string{"unseen"}
	case i == len(alone):
		i = 0
	}
	if alone[i].Guessed {
		return []string{"unseen"}
	}
	if alone[i].Partial || alone[i].Picked || alone[i].Unread {
		return []string{alone[i].IDs[random.IntN(len(alone[i].IDs))]}
	}
	return alone[i].IDs
}

func TestBlameIsCertainOnlyIfEveryReadingHasAFault(t *testing.T) {
	random := rand.New(rand.NewPCG(22, 2))
	some := func() []string { return []string{"a", "b", "c", "d"}[random.IntN(2):][:1+random.IntN(3)] }
	seen := map[Certainty]int{}
	for range 2000 {
		s := Subnets{Lost: random.IntN(3) == 0}
		for i := range 1 + random.IntN(3) {
			s.Choices = append(s.Choices,
				SubnetChoice{
					IDs: some(), Partial: random.IntN(2) == 0, Indirect: random.IntN(3) == 0, NeverAlone: i > 0 && random.IntN(3) == 0,
					Picked: random.IntN(5) == 0, Unread: random.IntN(5) == 0, Guessed: random.IntN(9) == 0,
				})
		}
		if s.Lost && random.IntN(2) == 0 {
			s.Others = some()
		}
		bad := some()
		faulty := func(id string) bool { return slices.Contains(bad, id) }
		ids, certainty := s.Blame(faulty)
		seen[certainty]++
		if (certainty == Sound) == slices.ContainsFunc(s.Shown(), faulty) || slices.ContainsFunc(ids, func(id string) bool {
			return !faulty(id)
		}) {
			t.Fatalf("%+v with the faulty %v: %v, %v", s, bad, ids, certainty)
		}
		for range 20 {
			if used := uses(random, s); certainty == Certain && !slices.ContainsFunc(used, faulty) {
				t.Fatalf("%+v with the faulty %v is certain, and may use only %v", s, bad, used)
			}
		}
	}
	if len(seen) != 4 {
		t.Errorf("certainties: %v", seen)
	}
}
