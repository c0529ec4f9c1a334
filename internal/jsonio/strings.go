package jsonio

import (
	"hash/maphash"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Bytes reads a string, which is valid until the next is read.
func (s *Scanner) Bytes() []byte {
	if opened := s.take('"'); !opened {
		s.expected("a string")
		return nil
	}
	rest := s.data[s.at:]
	if n := countPlain(rest); n < len(rest) && rest[n] == '"' {
		s.at += n + 1
		return rest[:n]
	}
	return s.unescape()
}

// unescape reads the rest of a string that has escapes, or more than ASCII.
func (s *Scanner) unescape() []byte {
	const escapes, meanings = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
	b := s.unescaped[:0]
	for s.at < len(s.data) {
		switch rest := s.data[s.at:]; {
		case rest[0] == '"':
			s.at, s.unescaped = s.at+1, b
			return b
		case isPlain(rest[0]):
			b, s.at = append(b, rest[0]), s.at+1
		case rest[0] != '\\':
			r, size := utf8.DecodeRune(rest)
			if utf8.FullRune(rest) && (r < ' ' || r == utf8.RuneError && size == 1) {
				s.expected("UTF-8 with no control character")
				return nil
			}
			b, s.at = append(b, rest[:size]...), s.at+size
		case len(rest) > 1 && strings.IndexByte(escapes, rest[1]) >= 0:
			b, s.at = append(b, meanings[strings.IndexByte(escapes, rest[1])]), s.at+2
		default:
			b = s.appendUnicodeEscape(b)
		}
	}
	s.Fail(ErrCut)
	return nil
}

const unicodeEscapeLength = len(`\u0000`)

// appendUnicodeEscape reads one, or a pair of surrogates, and appends what that stands for.
func (s *Scanner) appendUnicodeEscape(b []byte) []byte {
	r, ok := parseUnicodeEscape(s.data[s.at:])
	if !ok {
		if len(s.data)-s.at < unicodeEscapeLength {
			s.Fail(ErrCut)
		}
		s.expected("an escape")
		return b
	}
	s.at += unicodeEscapeLength
	if byteEscape+utf8.RuneSelf <= r && r <= byteEscape+0xff {
		return append(b, byte(r-byteEscape))
	}
	low, _ := parseUnicodeEscape(s.data[s.at:])
	if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
		r, s.at = pair, s.at+unicodeEscapeLength
	}
	return utf8.AppendRune(b, r)
}

func parseUnicodeEscape(b []byte) (r rune, ok bool) {
	if len(b) < unicodeEscapeLength || b[0] != '\\' || b[1] != 'u' {
		return 0, false
	}
	n, err := strconv.ParseUint(string(b[2:unicodeEscapeLength]), 16, 16)
	return rune(n), err == nil
}

// Text reads a string that the caller may keep.
func (s *Scanner) Text() string { return s.Strings.Of(s.Bytes()) }

// A StringCache has some of the latest strings, in at most a megabyte. The zero value is ready, and a nil one keeps none.
type StringCache [4096]string

var cacheSeed = maphash.MakeSeed()

// Of returns b as a string.
func (c *StringCache) Of(b []byte) string {
	const longest = 256
	if c == nil || len(b) > longest {
		return string(b)
	}
	slot := &c[maphash.Bytes(cacheSeed, b)%uint64(len(c))]
	if *slot != string(b) {
		*slot = string(b)
	}
	return *slot
}
