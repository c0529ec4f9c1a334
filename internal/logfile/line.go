package logfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cuevent/cuevent/internal/jsonio"
	"github.com/cuevent/cuevent/internal/recordjson"
	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile"
)

type lineKind int

const (
	recordLine lineKind = iota
	pendingLine
	sumsLine
	statusLine
	lostLine
)

// A line is any but a header, once it has been read. Its kind says which of the other fields are set.
type line struct {
	kind   lineKind
	record profile.Record
	time   time.Time // of a pending record, or until which lines were lost
	sums   Sums
	status Status
}

// read reads data into l. The error is jsonio.ErrCut if that is the start of a line.
func (l *line) read(d *recordjson.Decoder, data []byte) error {
	l.kind, l.record, l.time = recordLine, profile.Record{}, time.Time{}
	essentials := 0
	d.Reset(data)
	d.Skipped = d.Skipped[:0]
	for more := d.Open('{'); more; more = d.Next('}') {
		switch key := d.Key(); string(key) {
		case "pending":
			l.kind = pendingLine
			(*storedRecord)(&l.record).Read(d)
		case "time":
			l.time = d.Time()
		case "lost_until":
			l.kind, l.time = lostLine, d.Time()
		case "sums":
			l.kind = sumsLine
			l.sums.read(d)
		case "status":
			l.kind = statusLine
			l.status.read(d)
		case "kind", "name", "device", "duration_ns":
			essentials++
			fallthrough
		default:
			(*storedRecord)(&l.record).ReadMember(d, key)
		}
	}
	switch err := d.End(); {
	case err != nil:
		return err
	case l.kind == recordLine && essentials != 4:
		return errors.New(`a record needs one each of "kind", "name", "device" and "duration_ns"`)
	case l.kind == pendingLine && l.time.IsZero(), l.kind == statusLine && l.status.Time.IsZero():
		return errors.New(`it has no "time"`)
	}
	rec := &l.record
	rec.Notable = false // which was said of another Recorder
	rec.Name, rec.ParentName, rec.Stream = shortName(rec.Name), shortName(rec.ParentName), shortName(rec.Stream)
	return Check(rec)
}

// shortName keeps a log that no sink wrote from filling tables with long names.
func shortName(name string) string { return text.Shorten(name, text.MaxName) }

func (s *Status) read(d *recordjson.Decoder) {
	*s = Status{}
	if err := json.Unmarshal(d.Skip(), s); err != nil {
		d.Fail(err)
	}
}

func (s *Sums) read(d *recordjson.Decoder) {
	*s = Sums{Kernels: s.Kernels[:0]}
	for more := d.Open('{'); more; more = d.Next('}') {
		switch key := d.Key(); string(key) {
		case "parent":
			s.Parent = d.Uint()
		case "parent_name":
			s.ParentName = shortName(d.Text())
		case "kernels":
			for more := d.Open('['); more; more = d.Next(']') {
				s.Kernels = append(s.Kernels, readSum(d))
			}
		default:
			d.SkipMember(key)
		}
	}
	for i := range s.Kernels {
		s.Kernels[i].Span = s.ParentName
	}
}

func readSum(d *recordjson.Decoder) profile.KernelStats {
	k := profile.KernelStats{Kind: profile.KindKernel}
	for more := d.Open('{'); more; more = d.Next('}') {
		switch key := d.Key(); string(key) {
		case "name":
			k.Name = shortName(d.Text())
		case "kind":
			k.Kind = profile.Kind(recordjson.Kinds.Read(&d.Scanner))
		case "device":
			k.Device = d.Int32()
		case "count":
			k.Count = d.Uint()
		case "total_ns":
			k.Total = d.Duration()
		case "max_ns":
			k.Max = d.Duration()
		default:
			d.SkipMember(key)
		}
	}
	const mostRuns = 1 << 40 // in one line, which keeps the sum of many from overflowing
	switch err := checkDevice(k.Device); {
	case err != nil:
		d.Fail(err)
	case k.Kind == profile.KindSpan, !recordjson.Kinds.Has(int(k.Kind)):
		d.Fail(errors.New("a sum is not of a kernel, a copy or a fill"))
	case k.Count == 0, k.Count > mostRuns, k.Max < 0, k.Total < k.Max:
		d.Fail(fmt.Errorf("%d runs cannot take %v in all and %v at most", k.Count, k.Total, k.Max))
	default:
		k.Mean = k.Total / time.Duration(k.Count)
	}
	return k
}

// findHeader returns the header that ends a line, and where in it that begins. What comes before is the last line of a file
// that was cut. It returns nil if there is none, or only the start of one.
func findHeader(data []byte) (h *Header, at int, err error) {
	if !bytes.Contains(data, []byte(`gpulog"`)) { // with a quote first, the search would stop at each
		return nil, 0, nil
	}
	// A record's attributes can look like the start of a header, but from there on its line is not JSON.
	for _, at := range []int{0, bytes.LastIndex(data, []byte(formatKey))} {
		var versioned struct {
			Format       string
			Version, Run json.RawMessage
		}
		if at >= 0 && json.Unmarshal(data[at:], &versioned) == nil && versioned.Format == "gpulog" && (at == 0 || versioned.Run != nil) {
			h, err := parseHeader(data[at:], versioned.Version)
			return h, at, err
		}
	}
	return nil, 0, nil
}

// endsInCutHeader reports whether a line ends with as much of a header as a cut has left, if only with a part of its byte order mark.
func endsInCutHeader(data []byte) bool {
	if at := bytes.LastIndex(data, []byte(formatKey)); at >= 0 {
		var s jsonio.Scanner
		s.Reset(data[at:])
		s.Skip()
		if err := s.End(); err == nil || errors.Is(err, jsonio.ErrCut) {
			return true
		}
	}
	last := string(data[max(bytes.LastIndexByte(data, '{'), 0):])
	return strings.HasPrefix(formatKey, last) || strings.HasPrefix(byteOrderMark, last)
}

// parseHeader looks at the version first, since a later one may change all the rest.
func parseHeader(data []byte, version json.RawMessage) (*Header, error) {
	h := new(Header)
	if err := json.Unmarshal(version, &h.Version); err != nil || h.Version < 1 {
		return nil, errors.New(`the header has no valid "version"`)
	}
	if h.Version > Version {
		return nil, fmt.Errorf("the format has version %d, and this release of cuevent reads up to version %d, so use a newer one", h.Version, Version)
	}
	if err := json.Unmarshal(data, h); err != nil {
		return nil, fmt.Errorf("the header is damaged: %w", err)
	}
	const longest = 64 << 10 // each is kept until the end
	if h.Run == "" || h.File < 1 || len(data) > longest {
		return nil, errors.New(`the header is damaged: it needs a "run" and a "file", in at most 64 KiB`)
	}
	return h, nil
}
