package collect

import (
	"cmp"
	"time"

	"terraform-provider-preflight/internal/snapshot"
)

const (
	// However many questions are open, a wait asks one of them this often. With
	// the renewal of watches, that is under one Kubernetes request in 5 s.
	kubePace = 6 * time.Second
	awsPace  = 1100 * time.Millisecond

	// A question whose inputs just changed is asked again soon, at doubling
	// intervals: the authorizer or CoreDNS may be a moment behind our watch.
	quickRetries = 3
	quickPause   = 250 * time.Millisecond
)

// schedule rations the polls of what cannot be watched.
type schedule struct{ kubeFree, awsFree time.Time }

func (s *schedule) begin(now time.Time) {
	s.kubeFree, s.awsFree = now.Add(kubePace), now.Add(awsPace)
}

// next returns the question to ask again and when, or nil. They take turns.
func (s *schedule) next(answers map[string]*answer) (*answer, time.Time) {
	var first *answer
	for _, a := range answers {
		if a.unsettled && (first == nil || cmp.Or(s.due(a).Compare(s.due(first)), a.at.Compare(first.at), a.polls-first.polls) < 0) {
			first = a
		}
	}
	if first == nil {
		return nil, time.Time{}
	}
	return first, s.due(first)
}

func (s *schedule) due(a *answer) time.Time {
	if a.hurry > 0 {
		return a.at.Add(quickPause << (quickRetries - a.hurry))
	}
	free := s.kubeFree
	if a.probe.aws {
		free = s.awsFree
	}
	if rested := a.at.Add(a.rest); rested.After(free) {
		return rested
	}
	return free
}

// spend records that a question was just asked again.
func (s *schedule) spend(a *answer, answers map[string]*answer) {
	a.at = time.Now()
	a.polls++
	switch {
	case a.hurry > 0:
		a.hurry--
	case a.probe.aws:
		// A reading that rests is of many calls.
		s.awsFree = a.at.Add(awsPace + a.rest/4)
	default:
		s.kubeFree = a.at.Add(kubePace)
	}
	// All that is forbidden shares one turn, so as not to starve the rest.
	for _, other := range answers {
		if a.source.State == snapshot.Forbidden && other.source.State == snapshot.Forbidden && other.probe.aws == a.probe.aws {
			other.at = a.at
		}
	}
}
