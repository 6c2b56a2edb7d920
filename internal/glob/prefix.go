package glob

// MatchPrefix reports whether some string that begins with prefix fits pattern.
func MatchPrefix(pattern, prefix string) bool {
	for end := range pattern {
		if Match(pattern[:end], prefix) {
			return true
		}
	}
	return Match(pattern, prefix)
}
