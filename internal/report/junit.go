package report

import (
	"encoding/xml"
	"io"
	"slices"
	"strings"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/timeline"
)

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Seconds int64         `xml:"time,attr"`
	Failure *junitMessage `xml:"failure"`
	Error   *junitMessage `xml:"error"`
	Skipped *junitMessage `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitMessage struct {
	Message string `xml:"message,attr,omitempty"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// JUnit writes a test case for each check. One that fails shows the root causes
// of its errors, and one that is unknown is an error. For a wait that failed
// although every check passed, unstable is its closing line.
func JUnit(w io.Writer, r check.Result, unstable string) error {
	var cases []junitCase
	for _, name := range check.Names {
		c := junitCase{Name: string(name), Class: "preflight"}
		fails := func(f *check.Finding) bool { return f.Check == name && f.Severity == check.Error }
		var failures, remarks []string
		for _, f := range r.Findings {
			switch {
			case f.RootCause() && (fails(f) || slices.ContainsFunc(f.Consequences(), fails)):
				failures = append(failures, section(f))
				if c.Failure == nil {
					c.Failure = &junitMessage{Message: Title(f), Type: string(f.Code)}
				}
			case f.Check == name && f.Severity != check.Error:
				remarks = append(remarks, section(f))
			}
		}
		if name == check.Workloads {
			remarks = append(remarks, coverageText(r))
		}
		if name == check.Network {
			remarks = append(remarks, strings.Join(NotProved(r), "\n"))
		}
		c.Output = Paragraphs(remarks...)
		switch r.Outcomes[name] {
		case check.Fail:
			c.Failure.Text = Paragraphs(failures...)
		case check.Skipped:
			c.Failure, c.Skipped = nil, &junitMessage{Message: "not selected, or does not apply"}
			if inputs := lacking(r, name); len(inputs) > 0 {
				c.Skipped.Message = "not judged, since the dump does not hold " + formatLacking(inputs)
			}
		case check.Undecided:
			own := check.Result{Gaps: slices.DeleteFunc(slices.Clone(r.Gaps), func(g check.Gap) bool { return g.Check != name })}
			c.Failure, c.Error = nil, &junitMessage{Message: "unknown", Text: strings.Join(Gaps(own), "\n")}
		}
		cases = append(cases, c)
	}
	if unstable != "" {
		cases = append(cases, junitCase{Name: "stable_for", Class: "preflight", Failure: &junitMessage{Message: unstable}})
	}
	return writeJUnit(w, cases)
}

// TimelineJUnit writes a test case for each stall, which took as long as the
// stall did. None fails: a timeline is history, not a verdict.
func TimelineJUnit(w io.Writer, h timeline.History) error {
	var cases []junitCase
	if h.NoEvents {
		cases = append(cases, junitCase{Name: "events", Class: "preflight", Skipped: &junitMessage{Message: stallHeadline(h)}})
	}
	for _, s := range h.Stalls {
		cases = append(cases, junitCase{
			Name: Printable(s.Kind + " " + s.Namespace + "/" + s.Name), Class: "preflight." + s.Code, Seconds: s.Seconds,
			Output: Printable(s.Detail),
		})
	}
	return writeJUnit(w, cases)
}

func writeJUnit(w io.Writer, cases []junitCase) error {
	suite := junitSuite{Name: "preflight", Tests: len(cases), Cases: cases}
	for _, c := range cases {
		switch {
		case c.Failure != nil:
			suite.Failures++
		case c.Error != nil:
			suite.Errors++
		case c.Skipped != nil:
			suite.Skipped++
		}
	}
	text, err := xml.MarshalIndent(struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, xml.Header+string(text)+"\n")
	return err
}
