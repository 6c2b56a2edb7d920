package report

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/model"
)

// resultQuoting has the words in every place that may quote a cluster.
func resultQuoting(words string) check.Result {
	finding := &check.Finding{
		Code: "pod_rejected", Severity: check.Error, Object: model.Ref{Name: words},
		Summary: words, Evidence: []string{words, words}, Remedy: words, Snippet: []string{words},
	}
	return check.Result{
		Status: check.Unhealthy, Findings: []*check.Finding{finding}, NotProved: []string{words},
		Gaps: []check.Gap{{Check: check.DNS, Why: words}},
	}
}

// outsideCode returns a document's structure and text as GitHub's dialect parses them, without what is in code.
func outsideCode(t *testing.T, markdown string) string {
	t.Helper()
	source := []byte(markdown)
	var shape strings.Builder
	document := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(source))
	err := ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if words, ok := node.(*ast.Text); ok && entering {
			shape.Write(words.Segment.Value(source))
		} else if entering {
			fmt.Fprintf(&shape, "<%s>", node.Kind())
		}
		if node.Kind() == ast.KindCodeSpan {
			return ast.WalkSkipChildren, nil
		}
		return ast.WalkContinue, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return shape.String()
}

func TestMarkdownKeepsClusterTextAsText(t *testing.T) {
	pieces := []string{
		"`", "``", "```", "~~~", "\n", "\r\n\r\n", " ", "\\", "|", "# ", "<img src=x>", "</code>", "<!--", "[a](https://example.com)",
		"@team", "#1", "**", "$x$", "www.example.com", "::error::", "\x1b[31m",
	}
	want := outsideCode(t, Markdown(resultQuoting("plain"), ""))
	random := rand.New(rand.NewPCG(24, 3))
	for range 2000 {
		var words string
		for range 1 + random.IntN(6) {
			words += pieces[random.IntN(len(pieces))]
		}
		markdown := Markdown(resultQuoting(words), "")
		if got := outsideCode(t, markdown); got != want {
			t.Fatalf("%q changes the document:\n%s\n%s\nwant %s", words, markdown, got, want)
		}
	}
}

func TestMarkdownFitsAComment(t *testing.T) {
	const limit = 65_536
	long := strings.Repeat("word ", 2000)
	r := check.Result{Status: check.Unhealthy}
	for range 5000 {
		finding := &check.Finding{Code: "pod_rejected", Severity: check.Error, Summary: "a pod", Evidence: []string{long}}
		r.Findings = append(r.Findings, finding)
		r.NotProved = append(r.NotProved, long)
	}
	if markdown := Markdown(r, "Gave up."); len(markdown) > limit || !strings.Contains(markdown, "More findings: 49") {
		t.Errorf("%d bytes:\n%.2000s", len(markdown), markdown)
	}
}
