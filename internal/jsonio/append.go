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
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// maxExact is the largest integer up to which a float64 holds them all.
const maxExact = 1 << 53

// byteEscape plus a byte is the surrogate that stands for it.
const byteEscape = 0xdc00

// isPlain reports whether a byte stands for itself in a string, whatever follows.
func isPlain(c byte) bool { return ' ' <= c && c <= '~' && c != '"' && c != '\\' }

// countPlain counts the plain bytes at the start of s. It looks at eight at a time, since strings are most of a record.
func countPlain[S string | []byte](s S) (n int) {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for ; n+8 <= len(s); n += 8 {
		e := s[n : n+8]
		w := uint64(e[0]) | uint64(e[1])<<8 | uint64(e[2])<<16 | uint64(e[3])<<24 | uint64(e[4])<<32 | uint64(e[5])<<40 | uint64(e[6])<<48 | uint64(e[7])<<56
		// Each term sets the high bit of one kind of byte that is not plain. A carry can spoil only the bytes after such a one.
		if others := (w | (w + ones) | (w - ' '*ones) | ((w ^ '"'*ones) - ones) | ((w ^ '\\'*ones) - ones)) & highBits; others != 0 {
			return n + bits.TrailingZeros64(others)/8
		}
	}
	for n < len(s) && isPlain(s[n]) {
		n++
	}
	return n
}

// AppendString appends s in quotes. It escapes whatever would mean something to a terminal.
func AppendString(b []byte, s string) []byte {
	b = append(b, '"')
	copied := 0
	for i := countPlain(s); i < len(s); i += countPlain(s[i:]) {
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
