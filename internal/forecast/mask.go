package forecast

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// mask hides the values that a plan marks as sensitive.
type mask struct{ pattern *regexp.Regexp }

// longestName bounds the secrets that can be in a report. Documents and configuration values are never quoted.
const longestName = 2048

func newMask(secrets []string) mask {
	var forms []string
	for _, secret := range secrets {
		if len(secret) <= longestName {
			quoted := strconv.Quote(secret)
			forms = append(forms, secret, quoted[1:len(quoted)-1], strings.ReplaceAll(secret, "'", `'\''`),
				secret[strings.LastIndex(secret, "/")+1:])
		}
	}
	forms = slices.DeleteFunc(forms, func(form string) bool { return form == "" })
	if len(forms) == 0 {
		return mask{}
	}
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) })
	for i, form := range forms {
		forms[i] = wholeWords(form)
	}
	return mask{regexp.MustCompile(strings.Join(forms, "|"))}
}

var wordCharacter = regexp.MustCompile(`^\w$`)

// wholeWords keeps a short secret from matching inside every word that has its letters.
func wholeWords(text string) string {
	pattern := regexp.QuoteMeta(strings.ToValidUTF8(text, ""))
	if wordCharacter.MatchString(text[:1]) {
		pattern = `\b` + pattern
	}
	if wordCharacter.MatchString(text[len(text)-1:]) {
		pattern += `\b`
	}
	return pattern
}

func (m mask) apply(text string) string {
	if m.pattern == nil {
		return text
	}
	return m.pattern.ReplaceAllLiteralString(text, "(sensitive value)")
}
