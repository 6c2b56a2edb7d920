// Docsgen prints the entries of the findings guide, from the catalogue of codes
// and their causal graph.
package main

import (
	"fmt"
	"slices"
	"strings"

	"terraform-provider-preflight/internal/check"
)

func main() {
	fmt.Print("\n## Codes\n\n| Check | Codes |\n|---|---|\n")
	for _, name := range check.Names {
		fmt.Printf("| `%s` | %s |\n", name, links(codesWhere(func(e check.Entry) bool { return e.Check == name })))
	}
	for _, name := range check.Names {
		fmt.Printf("\n## The `%s` check\n", name)
		for _, entry := range check.Catalogue {
			if entry.Check == name {
				printEntry(entry)
			}
		}
	}
}

func printEntry(entry check.Entry) {
	fmt.Printf("\n### %s\n\n%s\n\n- **Decided:** %s\n- **Fix:** %s\n", entry.Code, entry.Meaning, entry.Decided, entry.Fix)
	if effects := check.Effects(entry.Code); len(effects) > 0 {
		fmt.Printf("- **Can explain:** %s\n", links(effects))
	}
	if causes := codesWhere(func(e check.Entry) bool { return slices.Contains(check.Effects(e.Code), entry.Code) }); len(causes) > 0 {
		fmt.Printf("- **Can follow from:** %s\n", links(causes))
	}
}

func codesWhere(keep func(check.Entry) bool) []check.Code {
	var codes []check.Code
	for _, entry := range check.Catalogue {
		if keep(entry) {
			codes = append(codes, entry.Code)
		}
	}
	return codes
}

func links(codes []check.Code) string {
	texts := make([]string, len(codes))
	for i, code := range codes {
		texts[i] = fmt.Sprintf("[`%s`](#%[1]s)", code)
	}
	return strings.Join(texts, ", ")
}
