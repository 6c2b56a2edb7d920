package check

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-preflight/internal/snapshot"
)

func join[S ~string](items []S, separator string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = string(item)
	}
	return strings.Join(texts, separator)
}

func distinct(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

// some lists the first few items.
func some(items []string) string {
	const shown = 4
	if len(items) <= shown {
		return join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", join(items[:shown], ", "), len(items)-shown)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// maxQuote keeps one cluster message from burying the fix.
const maxQuote = 600

// says quotes the cluster, or returns "" if it said nothing.
func says(who, message string) string {
	message = strings.TrimSpace(message)
	if len(message) > maxQuote {
		message = strings.ToValidUTF8(message[:maxQuote], "") + "…"
	}
	if message == "" {
		return ""
	}
	return who + ": " + message
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9][\w.:/=@-]*$`)

// word quotes cluster text for a command that someone may paste into a shell.
func word(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// kubectl suggests a command on an object.
func kubectl(verb string, object snapshot.Ref) string {
	command := "kubectl "
	if object.Namespace != "" {
		command += "-n " + word(object.Namespace) + " "
	}
	return command + verb + " " + word(strings.ToLower(object.Kind)+"/"+object.Name)
}

// podsOf names a workload's pods.
func (p *pass) podsOf(w *snapshot.Workload) string {
	switch {
	case w == p.DNS.Workload && p.DNS.Container != nil:
		return "CoreDNS's pods"
	case w.Kind == "Pod":
		return "pod " + w.Path()
	}
	return "the pods of " + w.String()
}
