package logtail

import (
	"regexp"
	"strings"
	"time"
)

// ownStamps are the times that loggers write. Containers keep UTC.
var ownStamps = []struct {
	pattern *regexp.Regexp
	layout  string
}{
	{regexp.MustCompile(`^[IWEF](\d{4} \d\d:\d\d:\d\d)`), "0102 15:04:05"},
	{regexp.MustCompile(`^(\d{4}/\d\d/\d\d \d\d:\d\d:\d\d)`), "2006/01/02 15:04:05"},
	{regexp.MustCompile(`^(?:\{.*?"(?:ts|time|timestamp)": ?"|(?:time|ts)="?)(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d))`), time.RFC3339},
}

// SplitTime takes the kubelet's time off a line. Without one, as in most dumps, the time
// is the logger's own, if any. klog's is then in the year 0, for WithYear to complete.
func SplitTime(line string) (at time.Time, rest string) {
	if stamp, rest, _ := strings.Cut(line, " "); len(stamp) > len(time.DateOnly) && stamp[4] == '-' {
		if at, err := time.Parse(time.RFC3339Nano, stamp); err == nil {
			return at.UTC(), rest
		}
	}
	for _, stamp := range ownStamps {
		if m := stamp.pattern.FindStringSubmatch(line); m != nil {
			at, _ = time.Parse(stamp.layout, m[1]) // zero if it only looks like one
			break
		}
	}
	return at.UTC(), line
}

// WithYear puts a time that has no year in the last one in which it had come by the time of a dump.
// That time is only an estimate, so the log may be somewhat ahead of it. If there is none, the result is zero.
func WithYear(at, dumped time.Time) time.Time {
	const ahead = 7 * 24 * time.Hour
	switch {
	case at.Year() != 0:
		return at
	case dumped.IsZero():
		return time.Time{}
	}
	latest := dumped.Add(ahead)
	if completed := at.AddDate(latest.Year(), 0, 0); !completed.After(latest) {
		return completed
	}
	return at.AddDate(latest.Year()-1, 0, 0)
}
