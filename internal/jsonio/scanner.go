package jsonio

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
)

// MaxDepth is how deeply objects and arrays may nest.
const MaxDepth = 512

// ErrCut is the error for input that ends within a value, and was right until there.
var ErrCut = errors.New("the JSON ends too soon")

// A Scanner reads the values that its caller expects. After its first error it gives zeros and empty objects, so
// the caller need only ask [Scanner.End]. An object is read like this, and an array likewise:
//
//	for more := s.Open('{'); more; more = s.Next('}') {
//		switch string(s.Key()) {
//		case "size":
//			size = s.Int()
//		default:
//			s.Skip()
//		}
//	}
type Scanner struct {
	// Strings, if it is not nil, saves allocating those that come again and again.
	Strings *StringCache

	data      []byte
	at, depth int
	err       error
	unescaped []byte

	// Times come in runs of one second, which is then parsed once.
	second     int64
	secondText string
}

// Reset has s read data.
func (s *Scanner) Reset(data []byte) { s.data, s.at, s.depth, s.err = data, 0, 0, nil }

// End returns the first error, or else one if anything but space is left.
func (s *Scanner) End() error {
	if s.Peek(); s.at < len(s.data) {
		s.expected("nothing more")
	}
	return s.err
}

// Fail makes err the error, unless there is one.
func (s *Scanner) Fail(err error) {
	if s.err == nil {
		s.err = err
	}
	s.at = len(s.data)
}

func (s *Scanner) expected(what string) {
	if s.at >= len(s.data) {
		s.Fail(ErrCut)
		return
	}
	s.Fail(fmt.Errorf("expected %s at byte %d, and found %q", what, s.at+1, s.data[s.at:min(s.at+16, len(s.data))]))
}

// Peek returns the first byte of what comes next, or 0 at the end.
func (s *Scanner) Peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if c := s.data[s.at]; c > ' ' || c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			return c
		}
	}
	return 0
}

// take reads c if that comes next.
func (s *Scanner) take(c byte) (taken bool) {
	if taken = s.at < len(s.data) && s.data[s.at] == c || s.Peek() == c; taken {
		s.at++
	}
	return taken
}

// Expect reads a bracket, a comma or a colon.
func (s *Scanner) Expect(c byte) {
	if taken := s.take(c); !taken {
		s.expected(strconv.QuoteRune(rune(c)))
	}
}

// Open reads '{' or '[', and reports whether anything is in that. If not, it reads the other bracket too.
func (s *Scanner) Open(bracket byte) (more bool) {
	const toClosing = '}' - '{' // the same for square ones
	s.Expect(bracket)
	if empty := s.take(bracket + toClosing); empty {
		return false
	}
	if s.depth++; s.depth > MaxDepth {
		s.Fail(fmt.Errorf("values are nested more than %d deep", MaxDepth))
	}
	return s.err == nil
}

// Next follows each member or element. It reads a comma, or else the closing bracket.
func (s *Scanner) Next(bracket byte) (more bool) {
	if more = s.take(','); !more {
		s.Expect(bracket)
		s.depth--
	}
	return more
}

// Key reads a member's key, which is valid until the next string is read.
func (s *Scanner) Key() []byte {
	key := s.Bytes()
	if taken := s.take(':'); !taken {
		s.expected("':'")
	}
	return key
}

// word reads true, false or null.
func (s *Scanner) word(w string) {
	for i := range len(w) {
		if s.at == len(s.data) || s.data[s.at] != w[i] {
			s.expected(w)
			return
		}
		s.at++
	}
}

// SkipNull reads null if that comes next.
func (s *Scanner) SkipNull() (skipped bool) {
	if skipped = s.Peek() == 'n'; skipped {
		s.word("null")
	}
	return skipped
}

// Bool reads true or false.
func (s *Scanner) Bool() bool {
	value := s.Peek() == 't'
	s.word(strconv.FormatBool(value))
	return value
}

// Number reads a number and returns its text, for the caller to parse.
func (s *Scanner) Number() []byte {
	s.Peek()
	from := s.at
	for ; s.at < len(s.data); s.at++ {
		if c := s.data[s.at]; (c < '0' || c > '9') && c != '-' && c != '+' && c != '.' && c|0x20 != 'e' {
			break
		}
	}
	if s.at == from || s.at == len(s.data) { // every number is within an object, so something must follow it
		s.expected("a number")
		return nil
	}
	return s.data[from:s.at]
}

// digits reads an integer, in quotes or not.
func (s *Scanner) digits() []byte {
	if s.Peek() == '"' {
		return s.Bytes()
	}
	return s.Number()
}

// Int reads what [AppendInt] writes.
func (s *Scanner) Int() int64 { return s.ParseInt(s.digits()) }

// ParseInt is Int for text that has been read.
func (s *Scanner) ParseInt(text []byte) int64 {
	if n, ok := parseShort(text); ok {
		return int64(n)
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		s.Fail(fmt.Errorf("%.32q is not an integer of 64 bits", text))
	}
	return n
}

// Int32 is Int for what must fit in an int on any processor.
func (s *Scanner) Int32() int {
	n := s.Int()
	if n < math.MinInt32 || n > math.MaxInt32 {
		s.Fail(fmt.Errorf("%d is not an integer of 32 bits", n))
	}
	return int(n)
}

// Uint reads what [AppendUint] writes.
func (s *Scanner) Uint() uint64 {
	text := s.digits()
	if n, ok := parseShort(text); ok {
		return n
	}
	n, err := strconv.ParseUint(string(text), 10, 64)
	if err != nil {
		s.Fail(fmt.Errorf("%.32q is not an unsigned integer of 64 bits", text))
	}
	return n
}

// parseShort parses the usual integer, which has no sign and too few digits to overflow.
func parseShort(text []byte) (n uint64, ok bool) {
	for _, c := range text {
		if c -= '0'; c > 9 {
			return 0, false
		}
		n = 10*n + uint64(c)
	}
	return n, 0 < len(text) && len(text) < 19
}

// Duration reads an integer of nanoseconds.
func (s *Scanner) Duration() time.Duration { return time.Duration(s.Int()) }

// Skip reads any value, and returns its text.
func (s *Scanner) Skip() []byte {
	first := s.Peek()
	from := s.at
	switch first {
	case '{':
		for more := s.Open('{'); more; more = s.Next('}') {
			s.Key()
			s.Skip()
		}
	case '[':
		for more := s.Open('['); more; more = s.Next(']') {
			s.Skip()
		}
	case '"':
		s.Bytes()
	case 't', 'f':
		s.Bool()
	case 'n':
		s.word("null")
	default:
		s.Number()
	}
	return s.data[from:s.at]
}
