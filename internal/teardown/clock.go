package teardown

import "time"

// clock says when to look for what blocks a teardown, and whether something has done so for fail_after.
type clock struct {
	failAfter time.Duration
	lastLook  time.Time
	// since has the blockers of the last look.
	since map[string]time.Time
}

func newClock(failAfter time.Duration, now time.Time) *clock {
	return &clock{failAfter: failAfter, lastLook: now}
}

// restart is for a new stage.
func (c *clock) restart(now time.Time) { c.lastLook, c.since = now, nil }

// isDue keeps the looks few, since each is a diagnosis.
func (c *clock) isDue(now time.Time) bool {
	for _, since := range c.since {
		if now.Sub(since) >= c.failAfter {
			return true
		}
	}
	return now.Sub(c.lastLook) >= min(max(c.failAfter/4, time.Second), 15*time.Second)
}

// hasLasted records a look. A new blocker counts from the look before.
func (c *clock) hasLasted(now time.Time, blockers []string) bool {
	current, lasted := map[string]time.Time{}, false
	for _, blocker := range blockers {
		since, seen := c.since[blocker]
		if !seen {
			since = c.lastLook
		}
		current[blocker] = since
		lasted = lasted || now.Sub(since) >= c.failAfter
	}
	c.lastLook, c.since = now, current
	return lasted
}
