package report

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Printable makes text from a cluster safe for a terminal, a log or XML. The
// result is one line in which control characters, the ESC of an escape
// sequence, bidirectional overrides, other invisible characters and invalid
// UTF-8 are spelled as Go would: \n, \x1b, \u202e, \xff.
//
// Quotes and backslashes stay as they are, so a second call changes nothing.
// Markup is left to the encoder of the format.
func Printable(s string) string {
	var b strings.Builder
	b.Grow(len(s))
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case strconv.IsGraphic(r):
			b.WriteRune(r)
		default:
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
		s = s[size:]
	}
	return b.String()
}
