package report

import (
	"fmt"
	"regexp"
	"strings"

	"terraform-provider-preflight/internal/check"
)

// Markdown is the report for a step summary or a comment on a pull request, and is cut to fit one. closing may be empty.
//
// Whatever may quote a cluster or a plan is code. Escapes would not do: a forge finds links, mentions and references to
// issues in the text that Markdown has rendered, and spares only code.
func Markdown(r check.Result, closing string) string {
	parts := []string{"## Preflight: " + string(r.Status), closing, outcomeTable(r)}
	sections := unexplained(r)
	shown := firstFindings(sections)
	for _, f := range shown {
		parts = append(parts, markdownFinding(f))
	}
	if more := len(sections) - len(shown); more > 0 {
		parts = append(parts, fmt.Sprintf("More findings: %d. The text and the JSON list them all.", more))
	}
	parts = append(parts, codeList("### Unknown", Gaps(r)), codeList("### Not proved", r.NotProved))
	if r.Status == check.Healthy {
		parts = append(parts, codeList("### Proved", r.Proved))
	}
	if coverage := coverageText(r); coverage != "" {
		parts = append(parts, codeList("### What the dump covers", strings.Split(coverage, "\n")))
	}
	return Paragraphs(parts...) + "\n"
}

func outcomeTable(r check.Result) string {
	header, rule, outcomes := "|", "|", "|"
	for _, name := range check.Names {
		outcome := outcomeText(r, name)
		if r.Outcomes[name] == check.Fail || r.Outcomes[name] == check.Undecided {
			outcome = "**" + outcome + "**"
		}
		header += " " + string(name) + " |"
		rule += "---|"
		outcomes += " " + outcome + " |"
	}
	return header + "\n" + rule + "\n" + outcomes
}

func markdownFinding(f *check.Finding) string {
	parts := []string{
		fmt.Sprintf("### %s: `%s`", label(f), f.Code),
		codeSpan(f.Summary),
		codeList("", f.Evidence),
		"**Fix:** " + codeSpan(f.Remedy),
		codeBlock(f.Snippet),
	}
	if explained := consequences(f); explained != "" {
		parts = append(parts, "This also explains: "+codeSpan(explained))
	}
	return Paragraphs(parts...)
}

func codeList(heading string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	var items []string
	for _, line := range firstLines(lines) {
		items = append(items, "- "+codeSpan(line))
	}
	return Paragraphs(heading, strings.Join(items, "\n"))
}

var backticks = regexp.MustCompile("`+")

// fence returns more backticks than any run in the text, and at least so many.
func fence(text string, least int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

// codeSpan pads the text, which may begin or end with a backtick. A renderer drops one space at each end.
func codeSpan(text string) string {
	text = Printable(text)
	marks := fence(text, 1)
	return marks + " " + text + " " + marks
}

func codeBlock(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	text := strings.Join(printableLines(lines), "\n")
	marks := fence(text, 3)
	return marks + "\n" + text + "\n" + marks
}
