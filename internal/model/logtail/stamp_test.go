package logtail

import (
	"testing"
	"time"
)

func TestTheTimeOfALine(t *testing.T) {
	dumped := time.Date(2026, time.January, 2, 3, 0, 0, 0, time.UTC)
	for line, want := range map[string]string{
		"2026-01-01T10:00:00.5+01:00 E0505 05:05:05.0 1 a.go:1] x": "2026-01-01 09:00:00",
		"E0102 02:59:00.204817       1 a.go:1] x":                  "2026-01-02 02:59:00",
		"E0102 03:04:00.204817       1 a.go:1] x":                  "2026-01-02 03:04:00",
		"W1231 23:00:00.204817       1 a.go:1] x":                  "2025-12-31 23:00:00",
		"2025/11/05 04:04:18 x":                                    "2025-11-05 04:04:18",
		`{"level":"error","ts":"2025-11-05T04:04:18Z"}`:            "2025-11-05 04:04:18",
		`time="2025-11-05T04:04:18Z" level=error`:                  "2025-11-05 04:04:18",
		"E9999 02:59:00.204817       1 a.go:1] x":                  "0001-01-01 00:00:00",
		"[ERROR] x": "0001-01-01 00:00:00",
	} {
		at, _ := SplitTime(line)
		if got := WithYear(at, dumped).Format(time.DateTime); got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
	if at, _ := SplitTime("E0102 02:59:00.0 1 a.go:1] x"); !WithYear(at, time.Time{}).IsZero() {
		t.Error("a line got a year from a dump that has no time")
	}
}
