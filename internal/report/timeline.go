package report

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"terraform-provider-preflight/internal/timeline"
)

// TimelineText writes the stalls as a table, in the order given, and then what
// each cause said.
func TimelineText(w io.Writer, h timeline.History) error {
	if _, err := io.WriteString(w, timelineText(h)); err != nil {
		return fmt.Errorf("write timeline: %w", err)
	}
	return nil
}

func timelineText(h timeline.History) string {
	var b strings.Builder
	b.WriteString(stallHeadline(h) + ".\n")
	for _, file := range h.Unread {
		fmt.Fprintf(&b, "Not read, since it is damaged: %s\n", Printable(file))
	}
	stalls := h.Stalls
	if len(stalls) == 0 {
		return b.String()
	}

	b.WriteString("\n")
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "STALLED\tFIRST SEEN\tFAILURES\tNEXT RETRY\tCAUSE\tCONTROLLER")
	for _, s := range stalls {
		fmt.Fprintf(table, "%d s\t%s\t%d\t%d s\t%s\t%s\n",
			s.Seconds, s.FirstSeen.UTC().Format(time.RFC3339), s.Count, s.NextRetrySeconds, Printable(s.Code), stalledController(s))
	}
	_ = table.Flush() // a strings.Builder does not fail

	for _, c := range stallCauses(stalls) {
		fmt.Fprintf(&b, "\n%s (%s):\n", Printable(c.code), countStalls(c.stalls))
		shown := c.details[:min(len(c.details), detailsPerCause)]
		for _, detail := range shown {
			fmt.Fprintf(&b, "  %s\n", Printable(detail))
		}
		if more := len(c.details) - len(shown); more > 0 {
			fmt.Fprintf(&b, "  and %d more\n", more)
		}
	}
	b.WriteString("\nNEXT RETRY estimates how long the controller slept after its last failure, even if\n" +
		"the cause had cleared. A gate with retry_stalled ends that sleep.\n")
	return b.String()
}

const detailsPerCause = 5

// Timeline is the stalls as preflight_timeline and the command line's JSON give them.
type Timeline struct {
	Stalls              []Stall `json:"stalls" tfsdk:"stalls"`
	LongestStallSeconds int64   `json:"longest_stall_seconds" tfsdk:"longest_stall_seconds"`
	HasEvents           bool    `json:"has_events" tfsdk:"has_events"`
	Report              string  `json:"report" tfsdk:"report"`
}

// Stall is one stall of a Timeline.
type Stall struct {
	Namespace        string `json:"namespace" tfsdk:"namespace"`
	Kind             string `json:"kind" tfsdk:"kind"`
	Name             string `json:"name" tfsdk:"name"`
	Code             string `json:"code" tfsdk:"code"`
	Count            int64  `json:"count" tfsdk:"count"`
	FirstSeen        string `json:"first_seen" tfsdk:"first_seen"`
	LastSeen         string `json:"last_seen" tfsdk:"last_seen"`
	Seconds          int64  `json:"seconds" tfsdk:"seconds"`
	NextRetrySeconds int64  `json:"next_retry_seconds" tfsdk:"next_retry_seconds"`
}

// NewTimeline flattens stalls.
func NewTimeline(h timeline.History) Timeline {
	t := Timeline{Stalls: []Stall{}, LongestStallSeconds: longestStall(h.Stalls), HasEvents: !h.NoEvents, Report: timelineText(h)}
	for _, s := range h.Stalls {
		t.Stalls = append(t.Stalls, Stall{
			Namespace: Printable(s.Namespace), Kind: Printable(s.Kind), Name: Printable(s.Name), Code: Printable(s.Code),
			Count: s.Count, FirstSeen: s.FirstSeen.UTC().Format(time.RFC3339), LastSeen: s.LastSeen.UTC().Format(time.RFC3339),
			Seconds: s.Seconds, NextRetrySeconds: s.NextRetrySeconds,
		})
	}
	return t
}

func stallHeadline(h timeline.History) string {
	stalls := h.Stalls
	switch {
	case h.NoEvents:
		return "No events to judge by: a cluster keeps them for about an hour"
	case len(stalls) == 0:
		return "No stalls: the events show no controller failing to create a pod"
	case len(stalls) == 1:
		return fmt.Sprintf("1 stall of %d s", longestStall(stalls))
	}
	return fmt.Sprintf("%d stalls, the longest %d s", len(stalls), longestStall(stalls))
}

func longestStall(stalls []timeline.Stall) (seconds int64) {
	for _, s := range stalls {
		seconds = max(seconds, s.Seconds)
	}
	return seconds
}

func countStalls(n int) string {
	if n == 1 {
		return "1 stall"
	}
	return fmt.Sprintf("%d stalls", n)
}

func stalledController(s timeline.Stall) string {
	return Printable(s.Kind + " " + s.Namespace + "/" + s.Name)
}

// A stallCause sums up the stalls that have one code.
type stallCause struct {
	code    string
	stalls  int
	details []string // distinct
}

// stallCauses keeps the order in which the causes appear.
func stallCauses(stalls []timeline.Stall) []*stallCause {
	var causes []*stallCause
	byCode := map[string]*stallCause{}
	seen := map[[2]string]bool{}
	for _, s := range stalls {
		c := byCode[s.Code]
		if c == nil {
			c = &stallCause{code: s.Code}
			byCode[s.Code], causes = c, append(causes, c)
		}
		c.stalls++
		if key := [2]string{s.Code, s.Detail}; !seen[key] {
			seen[key], c.details = true, append(c.details, s.Detail)
		}
	}
	return causes
}
