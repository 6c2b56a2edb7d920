package report

import (
	"encoding/xml"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

var printableCases = map[string]string{
	``:                            ``,
	`pods "web" <a> & 'b' C:\dir`: `pods "web" <a> & 'b' C:\dir`,
	"größe 名前 \ufffd":             "größe 名前 \ufffd",
	"one\r\n::error::two\t":       `one\r\n::error::two\t`,
	"\x1b[2J\x1b]0;title\a":       `\x1b[2J\x1b]0;title\a`,
	"\x00\x7f\u009b":              `\x00\x7f\u009b`,
	"a\u202eb\u2066c\u200b":       `a\u202eb\u2066c\u200b`,
	"a\u2028b\u2029\u0085":        `a\u2028b\u2029\u0085`,
	"\xff\xc3(\uffff":             `\xff\xc3(\uffff`,
}

func TestPrintable(t *testing.T) {
	for in, want := range printableCases {
		if got := Printable(in); got != want {
			t.Errorf("Printable(%q) = %q, want %q", in, got, want)
		}
	}
}

func FuzzPrintable(f *testing.F) {
	for in := range printableCases {
		f.Add(in)
	}
	f.Fuzz(func(t *testing.T, in string) {
		got := Printable(in)
		hidden := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) }
		if !utf8.ValidString(got) || strings.ContainsFunc(got, hidden) {
			t.Fatalf("Printable(%q) = %q, which hides something", in, got)
		}
		if again := Printable(got); again != got {
			t.Fatalf("a second call changed %q to %q", got, again)
		}
		encoded, err := xml.Marshal(got)
		if err != nil {
			t.Fatal(err)
		}
		var decoded string
		if err := xml.Unmarshal(encoded, &decoded); err != nil || decoded != got {
			t.Fatalf("XML changed %q to %q (%v)", got, decoded, err)
		}
	})
}
