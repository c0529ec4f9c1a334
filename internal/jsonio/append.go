// Package jsonio writes and reads JSON a value at a time. It is for records, which package encoding/json cannot carry: that
// changes invalid UTF-8, forgets the order of keys and their repeats, and is several times too slow for a log.
//
// Three conventions keep values whole, also through tools whose numbers are all floats:
//
//   - A byte that is not UTF-8 is written as a lone surrogate, from \udc80 to \udcff, as Python's surrogateescape does.
//   - An integer beyond 2^53 is written as a string of digits.
//   - A time is RFC 3339 with nine decimals. Outside the years 0 to 9999 it is "@", Unix seconds, "+" and nanoseconds.
package jsonio

import (
	"fmt"
	"strconv"
	"time"
	"unicode/utf16"
	"unicode/utf8"
)

// maxExact is the largest integer up to which a float64 holds them all.
const maxExact = 1 << 53

// byteEscape plus a byte is the surrogate that stands for it.
const byteEscape = 0xdc00

// plain says which bytes stand for themselves in a string, whatever follows.
var plain = func() (is [256]bool) {
	for c := ' '; c <= '~'; c++ {
		is[c] = c != '"' && c != '\\'
	}
	return is
}()

// AppendString appends s in quotes. It escapes whatever would mean something to a terminal.
func AppendString(b []byte, s string) []byte {
	b = append(b, '"')
	copied := 0
	for i := 0; i < len(s); {
		if plain[s[i]] {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		if r == utf8.RuneError && size == 1 {
			r = byteEscape + rune(s[i])
		}
		if r < utf8.RuneSelf || !strconv.IsGraphic(r) {
			b, copied = appendEscape(append(b, s[copied:i]...), r), i+size
		}
		i += size
	}
	return append(append(b, s[copied:]...), '"')
}

func appendEscape(b []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	switch {
	case r == '"', r == '\\':
		return append(b, '\\', byte(r))
	case r == '\n':
		return append(b, `\n`...)
	case r > 0xffff:
		high, low := utf16.EncodeRune(r)
		return appendEscape(appendEscape(b, high), low)
	}
	return append(b, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}

// IsExact reports whether [AppendInt] writes n as a number.
func IsExact(n int64) bool { return -maxExact <= n && n <= maxExact }

// AppendInt appends n.
func AppendInt(b []byte, n int64) []byte {
	if IsExact(n) {
		return strconv.AppendInt(b, n, 10)
	}
	return append(strconv.AppendInt(append(b, '"'), n, 10), '"')
}

// AppendUint appends n.
func AppendUint(b []byte, n uint64) []byte {
	if n <= maxExact {
		return strconv.AppendUint(b, n, 10)
	}
	return append(strconv.AppendUint(append(b, '"'), n, 10), '"')
}

// AppendTime appends t with its offset from UTC, if RFC 3339 can express that. Times of one offset sort as their text does.
func AppendTime(b []byte, t time.Time) []byte {
	const (
		day            = 24 * 60 * 60
		year0, year1e4 = -62167219200, 253402300800
	)
	_, offset := t.Zone()
	if offset%60 != 0 || offset <= -day || offset >= day {
		t, offset = t.UTC(), 0
	}
	if local := t.Unix() + int64(offset); local < year0 || local >= year1e4 {
		return fmt.Appendf(b, `"@%d+%d"`, t.Unix(), t.Nanosecond())
	}
	// Package time is quick only for its own layouts, and the one with decimals leaves out the last zeros.
	const room = ".000000000"
	decimals := len(b) + len(`"2006-01-02T15:04:05`)
	b = append(t.AppendFormat(append(b, '"'), time.RFC3339), room...)
	copy(b[decimals+len(room):], b[decimals:])
	b[decimals] = '.'
	for i, n := len(room)-1, uint32(t.Nanosecond()); i > 0; i, n = i-1, n/10 {
		b[decimals+i] = '0' + byte(n%10)
	}
	return append(b, '"')
}
