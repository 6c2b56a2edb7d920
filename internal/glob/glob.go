// Package glob matches the wildcards of Fargate selectors, IAM policies and our
// own arguments. Unlike path.Match, it lets * cross a slash, as label keys and
// ARNs need, and gives no other character a meaning.
package glob

import (
	"slices"
	"strings"
)

// Match reports whether s fits pattern, where * is any run of characters and ?
// is exactly one.
func Match(pattern, s string) bool {
	return match(pattern, s, func(p, c rune) bool { return p == '?' || p == c })
}

// MatchAny reports whether s fits one of the patterns.
func MatchAny(patterns []string, s string) bool {
	return slices.ContainsFunc(patterns, func(p string) bool { return Match(p, s) })
}

// Covers reports whether everything that fits inner certainly fits outer.
func Covers(outer, inner string) bool {
	return match(outer, inner, func(p, c rune) bool { return p == '?' && c != '*' || p == c })
}

// IsPattern reports whether s has a wildcard.
func IsPattern(s string) bool { return strings.ContainsAny(s, "*?") }

func match(pattern, s string, fits func(p, c rune) bool) bool {
	if pattern == "*" || !IsPattern(pattern) {
		return pattern == "*" || pattern == s
	}
	ps, cs := []rune(pattern), []rune(s)
	p, c, star, resume := 0, 0, -1, 0
	for c < len(cs) {
		switch {
		case p < len(ps) && ps[p] == '*':
			star, resume = p, c
			p++
		case p < len(ps) && fits(ps[p], cs[c]):
			p, c = p+1, c+1
		case star >= 0:
			resume++
			p, c = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(string(ps[p:]), "*") == ""
}
