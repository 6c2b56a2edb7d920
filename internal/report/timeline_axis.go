package report

import (
	"time"

	"terraform-provider-preflight/internal/timeline"
)

// A timeAxis maps Unix seconds onto the plot. It starts on a tick.
type timeAxis struct {
	left             float64
	start, end, step int64
}

const (
	axisMaxSteps = 8
	axisDay      = 24 * 60 * 60
)

// axisSteps are the round distances between ticks, in seconds.
var axisSteps = []int64{1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 2 * 3600, 3 * 3600, 6 * 3600, 12 * 3600}

// newTimeAxis covers the stalls, of which there is at least one, and their sleeps.
func newTimeAxis(stalls []timeline.Stall, left float64) timeAxis {
	a := timeAxis{left: left, start: stalls[0].FirstSeen.Unix()}
	a.end = a.start + 1
	for _, s := range stalls {
		a.start, a.end = min(a.start, s.FirstSeen.Unix()), max(a.end, s.LastSeen.Unix()+s.NextRetrySeconds)
	}
	span := a.end - a.start
	a.step = (span/(axisMaxSteps*axisDay) + 1) * axisDay
	for _, step := range axisSteps {
		if span <= axisMaxSteps*step {
			a.step = step
			break
		}
	}
	a.start -= (a.start%a.step + a.step) % a.step
	return a
}

func (a timeAxis) x(unix int64) float64 {
	return a.left + chartPlotWidth*float64(unix-a.start)/float64(a.end-a.start)
}

func (a timeAxis) ticks() []chartTick {
	var ticks []chartTick
	for t := a.start; t <= a.end; t += a.step {
		layout := "15:04"
		switch {
		case a.step >= axisDay:
			layout = time.DateOnly
		case a.step < 60:
			layout = time.TimeOnly
		case a.step >= 3600 && t%axisDay == 0:
			layout = "Jan 2"
		}
		ticks = append(ticks, chartTick{X: a.x(t), Label: time.Unix(t, 0).UTC().Format(layout)})
	}
	return ticks
}
