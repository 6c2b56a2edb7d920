// Docsgen generates what the docs take from the declarations of rules and inputs:
//
//	docsgen findings         prints the entries of the findings guide
//	docsgen permissions DIR  writes the example roles and policies
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/rules"
)

func main() {
	switch args := os.Args[1:]; {
	case len(args) == 1 && args[0] == "findings":
		printFindings()
	case len(args) == 2 && args[0] == "permissions":
		for name, content := range permissionFiles() {
			if err := os.WriteFile(filepath.Join(args[1], name), []byte(content), 0o644); err != nil {
				log.Fatal(err)
			}
		}
	default:
		log.Fatal("usage: docsgen findings | permissions DIR")
	}
}

func printFindings() {
	fmt.Print("\n## Codes\n\n| Check | Codes |\n|---|---|\n")
	for _, name := range check.Names {
		fmt.Printf("| `%s` | %s |\n", name, links(codesWhere(func(e check.Entry) bool { return e.Check == name })))
	}
	for _, name := range check.Names {
		fmt.Printf("\n## The `%s` check\n", name)
		for _, entry := range rules.WithPlans().Entries {
			if entry.Check == name {
				printEntry(entry)
			}
		}
	}
}

func printEntry(entry check.Entry) {
	fmt.Printf("\n### %s\n\n%s\n\n- **Decided:** %s\n- **Fix:** %s\n", entry.Code, entry.Meaning, entry.Decided, entry.Fix)

}

func codesWhere(keep func(check.Entry) bool) []check.Code {
	var codes []check.Code
	for _, entry := range rules.WithPlans().Entries {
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
