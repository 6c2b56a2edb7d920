package provider

import (
	"strings"
	"unicode"

	"terraform-provider-preflight/internal/redact"
	"terraform-provider-preflight/internal/report"
)

// sentence turns a Go error into the detail of a diagnostic.
func sentence(err error) string {
	text := report.Printable(redact.Text(err.Error()))
	// An argument's name keeps its spelling.
	if first, _, _ := strings.Cut(text, " "); text != "" && !strings.Contains(first, "_") && text[0] < unicode.MaxASCII {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return strings.TrimSuffix(text, ".") + "."
}
