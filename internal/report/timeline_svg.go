package report

import (
	"cmp"
	_ "embed"
	"fmt"
	"io"
	"slices"
	"text/template"
	"time"

	"terraform-provider-preflight/internal/model/refusal"
	"terraform-provider-preflight/internal/timeline"
)

// TimelineSVG draws a bar for each stall on a time axis, coloured by its cause
// and followed by the controller's estimated sleep. Of more than 500 stalls it
// draws the longest, and says so.
func TimelineSVG(w io.Writer, h timeline.History) error {
	if err := chartTemplate.Execute(w, layOutChart(h)); err != nil {
		return fmt.Errorf("write timeline: %w", err)
	}
	return nil
}

// The chart's measures, in pixels unless named otherwise.
const (
	chartMargin    = 24
	chartRowHeight = 24
	chartPlotWidth = 640
	chartNoteWidth = 120 // for the figures after a bar
	// chartGlyph is the advance of a 12 px monospace glyph. SVG cannot measure
	// text, so text that must fit is set in that font.
	chartGlyph      = 7.3
	chartLabelRunes = 76
	chartMaxBars    = 500
	// chartAxisEvery rows the axis is repeated, so that it stays on the screen.
	chartAxisEvery = 30
)

// causeColours are fixed, so that two charts compare. Most are Okabe and Ito's,
// which readers with colour blindness can tell apart.
var causeColours = map[string]string{
	refusal.SCCNamespaceUnallocated: "#d55e00",
	refusal.SCCDenied:               "#882255",
	refusal.PodSecurityDenied:       "#cc79a7",
	refusal.QuotaDenied:             "#0072b2",
	refusal.LimitRangeDenied:        "#56b4e9",
	refusal.ServiceAccountMissing:   "#009e73",
	refusal.PriorityClassMissing:    "#e69f00",
	refusal.WebhookUnavailable:      "#332288",
}

func causeColour(code string) string { return cmp.Or(causeColours[code], "#6e7781") }

type chart struct {
	Width, Height   float64
	Title, Subtitle string
	Legend          []chartKey
	Panels          []chartPanel
	Ticks           []chartTick
}

type chartKey struct {
	X, Y          float64
	Colour, Label string
	Faint         bool
}

// A chartPanel is some rows under one copy of the axis.
type chartPanel struct {
	Y, Height float64
	Bars      []chartBar
}

type chartTick struct {
	X     float64
	Label string
}

type chartBar struct {
	Y, X, Width, SleepX, SleepWidth, NoteX float64
	Namespace, Name, Colour, Tooltip       string
	Note, SleepNote                        string
	Shaded                                 bool
}

//go:embed timeline.svg.tmpl
var chartSource string

var chartTemplate = template.Must(template.New("timeline").Funcs(template.FuncMap{
	"px":   func(v float64) string { return fmt.Sprintf("%.1f", v) },
	"text": func(s string) string { return template.HTMLEscapeString(Printable(s)) },
}).Parse(chartSource))

func layOutChart(h timeline.History) chart {
	all := h.Stalls
	c := chart{Title: stallHeadline(h), Width: chartPlotWidth + 2*chartMargin, Height: 64}
	if len(all) == 0 {
		return c
	}
	stalls := slices.Clone(all)
	slices.SortStableFunc(stalls, func(a, b timeline.Stall) int { return cmp.Compare(b.Seconds, a.Seconds) })
	if len(stalls) > chartMaxBars {
		stalls = stalls[:chartMaxBars]
		c.Title += fmt.Sprintf(" (the %d longest are drawn)", chartMaxBars)
	}
	causes := stallCauses(stalls)
	slices.SortStableFunc(causes, func(a, b *stallCause) int { return cmp.Compare(b.stalls, a.stalls) })
	slices.SortStableFunc(stalls, func(a, b timeline.Stall) int { return a.FirstSeen.Compare(b.FirstSeen) })

	labelWidth := 0.0
	for _, s := range stalls {
		namespace, name := chartLabel(s)
		labelWidth = max(labelWidth, textWidth(namespace+name))
	}
	axis := newTimeAxis(stalls, chartMargin+labelWidth+32)
	c.Width = axis.left + chartPlotWidth + chartNoteWidth + chartMargin
	c.Ticks = axis.ticks()
	c.Subtitle = "Controllers that could not create pods, from " + stalls[0].FirstSeen.UTC().Format(time.DateTime) + ". Times are UTC."

	y := c.layOutLegend(causes) + 16
	for rows := range slices.Chunk(stalls, chartAxisEvery) {
		panel := chartPanel{Y: y + 32, Height: float64(len(rows) * chartRowHeight)}
		for i, s := range rows {
			panel.Bars = append(panel.Bars, layOutBar(s, i, axis))
		}
		c.Panels, y = append(c.Panels, panel), panel.Y+panel.Height
	}
	c.Height = y + chartMargin
	return c
}

// layOutLegend returns the top of the legend's last line.
func (c *chart) layOutLegend(causes []*stallCause) float64 {
	for _, cause := range causes {
		c.Legend = append(c.Legend, chartKey{Colour: causeColour(cause.code), Label: fmt.Sprintf("%s (%d)", cause.code, cause.stalls)})
	}
	sleep := chartKey{Colour: causeColour(""), Label: "asleep until the next retry (estimate)", Faint: true}
	if len(causes) == 1 {
		sleep.Colour = c.Legend[0].Colour
	}
	c.Legend = append(c.Legend, sleep)

	x, y := float64(chartMargin), 76.0
	for i, key := range c.Legend {
		width := 20 + textWidth(key.Label)
		if x+width > c.Width-chartMargin {
			x, y = chartMargin, y+22
		}
		c.Legend[i].X, c.Legend[i].Y = x, y
		x += width + 24
	}
	return y
}

func layOutBar(s timeline.Stall, row int, axis timeAxis) chartBar {
	b := chartBar{
		Y: float64(row * chartRowHeight), X: axis.x(s.FirstSeen.Unix()), Shaded: row%2 == 0,
		Colour: causeColour(s.Code), Note: fmt.Sprintf("%d s", s.Seconds),
		Tooltip: fmt.Sprintf("%s: %s, %d s from %s, next retry about %d s later. %s",
			stalledController(s), s.Code, s.Seconds, s.FirstSeen.UTC().Format(time.RFC3339), s.NextRetrySeconds, s.Detail),
	}
	if s.NextRetrySeconds > 0 {
		b.SleepNote = fmt.Sprintf(" + %d s", s.NextRetrySeconds)
	}
	b.Namespace, b.Name = chartLabel(s)
	b.Width = max(axis.x(s.LastSeen.Unix())-b.X, 3) // a single failure still shows
	b.SleepX = b.X + b.Width
	b.SleepWidth = max(axis.x(s.LastSeen.Unix()+s.NextRetrySeconds)-b.SleepX, 0)
	b.NoteX = b.SleepX + b.SleepWidth + 6
	return b
}

// chartLabel shortens a long label. The tooltip has it whole.
func chartLabel(s timeline.Stall) (namespace, name string) {
	namespace, name = Printable(s.Namespace), Printable(s.Name)
	namespace = elideMiddle(namespace, max(chartLabelRunes/3, chartLabelRunes-len([]rune(name)))) + "/"
	return namespace, elideMiddle(name, chartLabelRunes+1-len([]rune(namespace)))
}

// elideMiddle keeps both ends, since a ReplicaSet's name differs from its
// siblings' only at the end.
func elideMiddle(s string, limit int) string {
	runes := []rune(s)
	if len(runes) <= limit {
		return s
	}
	return string(runes[:limit/2]) + "…" + string(runes[len(runes)-(limit-1)/2:])
}

func textWidth(s string) float64 { return float64(len([]rune(s))) * chartGlyph }
