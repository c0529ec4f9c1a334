// Package text turns what a user or a driver supplied into text that means
// nothing to a terminal, a JSON or protobuf encoder, or a bidirectional layout.
// Every output of this module passes names, attributes and errors through it.
package text

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Printable returns s as one line of valid UTF-8. Control and formatting
// characters and invalid bytes become Go escapes, such as \n, \u202e and \xff.
// Everything else, backslashes included, is kept, so applying it twice changes
// nothing more. It allocates only if something needs an escape.
func Printable(s string) string {
	var b strings.Builder
	copied := 0
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		if !strconv.IsGraphic(r) || r == utf8.RuneError && size == 1 {
			quoted := strconv.QuoteToASCII(s[i : i+size])
			b.WriteString(s[copied:i])
			b.WriteString(quoted[1 : len(quoted)-1])
			copied = i + size
		}
		i += size
	}
	if copied == 0 {
		return s
	}
	b.WriteString(s[copied:])
	return b.String()
}

const unnamed = "(unnamed)"

// Name is [Printable] for a label. An empty one would not be seen, and becomes "(unnamed)".
func Name(s string) string {
	if s == "" {
		return unnamed
	}
	return Printable(s)
}

// MaxName is the most bytes of a name that are kept.
const MaxName = 1 << 10

// maxValue is the most bytes of a value that are formatted.
const maxValue = 4 << 10

// Shorten returns s if it has no more than most bytes. Otherwise it cuts s to fit, and ends it with an ellipsis
// and a checksum of the whole, which take 11 bytes. The checksum keeps apart long names that differ only at the
// end.
func Shorten(s string, most int) string {
	if len(s) <= most {
		return s
	}
	tail := fmt.Sprintf("…%08x", crc32.ChecksumIEEE([]byte(s)))
	n := max(most-len(tail), 0)
	for back := 1; back < utf8.UTFMax && n > 0 && !utf8.RuneStart(s[n]); back++ {
		n--
	}
	return s[:n] + tail
}

// Value formats v as [Format] does, and makes up to 4 KiB of the result [Printable].
func Value(v any) string {
	s, _ := Format(v)
	return Printable(Shorten(s, maxValue))
}

// Duration formats d to four significant digits, or to the second if that is finer.
func Duration(d time.Duration) string {
	step := time.Nanosecond
	for step < time.Second && d.Abs()/step >= 10000 {
		step *= 10
	}
	return d.Round(step).String()
}

// Statistic formats a [Duration] that was computed from count measurements, or
// gives a dash if there were none.
func Statistic(d time.Duration, count uint64) string {
	if count == 0 {
		return "-"
	}
	return Duration(d)
}
