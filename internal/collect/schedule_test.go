package collect

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"terraform-provider-preflight/internal/snapshot"
)

// polled runs the schedule for a minute of fake time, and returns when each question was asked.
func polled(t *testing.T, answers map[string]*answer) map[string][]time.Duration {
	t.Helper()
	times := map[string][]time.Duration{}
	synctest.Test(t, func(*testing.T) {
		var s schedule
		start := time.Now()
		s.begin(start)
		for id, a := range answers {
			a.probe.id, a.at = id, start
		}
		for a, due := s.next(answers); a != nil && due.Sub(start) <= time.Minute; a, due = s.next(answers) {
			time.Sleep(time.Until(due))
			s.spend(a, answers)
			times[a.probe.id] = append(times[a.probe.id], time.Since(start))
		}
	})
	return times
}

func openQuestion() *answer { return &answer{reading: reading{unsettled: true}} }

func TestQuestionsTakeTurnsAtOnePace(t *testing.T) {
	answers := map[string]*answer{"settled": {}, "aws": openQuestion()}
	answers["aws"].probe.aws = true
	for i := range 5 {
		answers[fmt.Sprint(i)] = openQuestion()
	}
	times := polled(t, answers)
	for id := range answers {
		want := 2
		switch id {
		case "settled":
			want = 0
		case "aws":
			want = int(time.Minute / awsPace)
		}
		if len(times[id]) != want {
			t.Errorf("%s was asked at %v, want %d times", id, times[id], want)
		}
	}
}

func TestAChangedQuestionHurriesAndThenRests(t *testing.T) {
	a := openQuestion()
	a.hurry, a.rest = quickRetries, 25*time.Second
	const ms = time.Millisecond
	if diff := cmp.Diff([]time.Duration{250 * ms, 750 * ms, 1750 * ms, 26750 * ms, 51750 * ms}, polled(t, map[string]*answer{"a": a})["a"]); diff != "" {
		t.Error(diff)
	}
}

func TestForbiddenQuestionsShareOneTurn(t *testing.T) {
	answers := map[string]*answer{"log": openQuestion()}
	for i := range 20 {
		a := openQuestion()
		a.source.State = snapshot.Forbidden
		answers[fmt.Sprint(i)] = a
	}
	if times := polled(t, answers); len(times["log"]) != 5 || len(times) != 6 {
		t.Errorf("the questions were asked at %v", times)
	}
}
