package jsonio

import (
	"bytes"
	"fmt"
	"sync/atomic"
	"time"
)

// secondLayout is the part of a time before its decimals.
const secondLayout = "2006-01-02T15:04:05."

// A formattedSecond is the text for a second of a wall clock.
type formattedSecond struct {
	second int64
	text   string
}

// lastSeconds has the latest that have been written, since formatting them would take a third of the time that writing a record does.
var lastSeconds [8]atomic.Pointer[formattedSecond]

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
	second := t.Unix() + int64(offset)
	if second < year0 || second >= year1e4 {
		return fmt.Appendf(b, `"@%d+%d"`, t.Unix(), t.Nanosecond())
	}
	slot := &lastSeconds[uint64(second)%uint64(len(lastSeconds))]
	last := slot.Load()
	if last == nil || last.second != second {
		last = &formattedSecond{second, t.Format(secondLayout)}
		slot.Store(last)
	}
	b = append(append(b, '"'), last.text...)
	n := uint32(t.Nanosecond())
	for _, three := range [...]uint32{n / 1e6, n / 1e3 % 1e3, n % 1e3} {
		b = append(b, '0'+byte(three/100), '0'+byte(three/10%10), '0'+byte(three%10))
	}
	if offset != 0 {
		return t.AppendFormat(b, `-07:00"`)
	}
	return append(b, `Z"`...)
}

// Time reads what [AppendTime] writes, or any other form of RFC 3339.
func (s *Scanner) Time() (t time.Time) {
	const secondLength, usualLength = len(secondLayout), len(secondLayout + "000000000Z")
	text := s.Bytes()
	var nanoseconds uint64
	isUsual := len(text) == usualLength && text[secondLength-1] == '.' && text[usualLength-1] == 'Z'
	if isUsual {
		nanoseconds, isUsual = parseShort(text[secondLength : usualLength-1])
	}
	if isUsual && string(text[:secondLength]) == s.secondText {
		return time.Unix(s.second, int64(nanoseconds)).UTC()
	}
	if unix, found := bytes.CutPrefix(text, []byte("@")); found {
		seconds, nanoseconds, _ := bytes.Cut(unix, []byte("+"))
		return time.Unix(s.ParseInt(seconds), s.ParseInt(nanoseconds)).UTC()
	}
	if err := t.UnmarshalText(text); err != nil {
		s.Fail(fmt.Errorf("%.48q is not a time in the form of RFC 3339", text))
	} else if isUsual {
		s.second, s.secondText = t.Unix(), s.Strings.Of(text[:secondLength])
	}
	return t
}
