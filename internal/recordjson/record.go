// Package recordjson is the JSON of a profile.Record, for that type's methods and for logs alike. docs/logs.md gives the form, which
// is stored, so what any release has written must stay readable.
package recordjson

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/cuevent/cuevent/internal/jsonio"
	"github.com/cuevent/cuevent/internal/stack"
)

// Record has the fields of profile.Record, which this package cannot import. A pointer to that converts to a pointer to this, so a
// field that is added there does not compile until it has been added here.
type Record[Kind, State ~int] struct {
	Kind          Kind
	Name          string
	OverMaxNames  bool
	Notable       bool
	Attrs         []slog.Attr
	ID            uint64
	Links         []uint64
	Parent        uint64
	ParentName    string
	Process       string
	Device        int
	Stream        string
	StreamID      uint64
	Branch        int
	Queued, Ended time.Time
	Start         time.Time
	Uncertainty   time.Duration
	Duration      time.Duration
	Traced        bool
	Busy, Idle    time.Duration
	Stack         []uintptr
	From          string
	Err           error
	State         State
}

// Names has the stored word for each value of a type. Any other value is written as its number.
type Names []string

// Kinds and States are the words for a record's Kind and State.
var (
	Kinds  = Names{"span", "kernel", "copy", "fill"}
	States = Names{"finished", "queued", "running", "unknown"}
)

// Has reports whether value has a word.
func (n Names) Has(value int) bool { return 0 <= value && value < len(n) }

// Append appends value.
func (n Names) Append(b []byte, value int) []byte {
	if n.Has(value) {
		return jsonio.AppendString(b, n[value])
	}
	return jsonio.AppendInt(b, int64(value))
}

// Read reads what Append writes.
func (n Names) Read(s *jsonio.Scanner) int {
	if s.Peek() != '"' {
		return s.Int32()
	}
	word := s.Bytes()
	for value, name := range n {
		if name == string(word) {
			return value
		}
	}
	s.Fail(fmt.Errorf("%.32q is none of %q", word, []string(n)))
	return 0
}

// Append appends r as one line with no line end. It fails only if groups of attributes are nested too deeply.
func (r *Record[Kind, State]) Append(b []byte) ([]byte, error) {
	b = Kinds.Append(append(b, `{"kind":`...), int(r.Kind))
	b = jsonio.AppendString(append(b, `,"name":`...), r.Name)
	b = appendFlag(b, `,"over_max_names":true`, r.OverMaxNames)
	b = appendFlag(b, `,"notable":true`, r.Notable)
	b = appendID(b, `,"id":`, r.ID)
	b = appendID(b, `,"parent":`, r.Parent)
	b = appendText(b, `,"parent_name":`, r.ParentName)
	if len(r.Links) > 0 {
		b = appendLinks(append(b, `,"links":`...), r.Links)
	}
	b = appendText(b, `,"process":`, r.Process)
	b = jsonio.AppendInt(append(b, `,"device":`...), int64(r.Device))
	b = appendText(b, `,"stream":`, r.Stream)
	b = appendID(b, `,"stream_id":`, r.StreamID)
	b = appendNumber(b, `,"branch":`, int64(r.Branch))
	b = appendTime(b, `,"queued":`, r.Queued)
	b = appendTime(b, `,"ended":`, r.Ended)
	b = appendTime(b, `,"start":`, r.Start)
	b = appendNumber(b, `,"uncertainty_ns":`, int64(r.Uncertainty))
	b = jsonio.AppendInt(append(b, `,"duration_ns":`...), int64(r.Duration))
	b = appendFlag(b, `,"traced":true`, r.Traced)
	b = appendNumber(b, `,"busy_ns":`, int64(r.Busy))
	b = appendNumber(b, `,"idle_ns":`, int64(r.Idle))
	b = appendText(b, `,"from":`, cmp.Or(r.From, stack.Trace(r.Stack).Where()))
	if r.State != 0 {
		b = States.Append(append(b, `,"state":`...), int(r.State))
	}
	if r.Err != nil {
		b = appendError(append(b, `,"error":`...), r.Err)
	}
	var err error
	if len(r.Attrs) > 0 {
		b, err = appendAttrs(append(b, `,"attrs":`...), r.Attrs, 1)
	}
	return append(b, '}'), err
}

// appendLinks appends an array of IDs.
func appendLinks(b []byte, ids []uint64) []byte {
	b = append(b, '[')
	for i, id := range ids {
		if i > 0 {
			b = append(b, ',')
		}
		b = jsonio.AppendUint(b, id)
	}
	return append(b, ']')
}

// These append a member, unless its value is zero.

func appendFlag(b []byte, member string, set bool) []byte {
	if !set {
		return b
	}
	return append(b, member...)
}

func appendID(b []byte, key string, id uint64) []byte {
	if id == 0 {
		return b
	}
	return jsonio.AppendUint(append(b, key...), id)
}

func appendNumber(b []byte, key string, n int64) []byte {
	if n == 0 {
		return b
	}
	return jsonio.AppendInt(append(b, key...), n)
}

func appendText(b []byte, key, s string) []byte {
	if s == "" {
		return b
	}
	return jsonio.AppendString(append(b, key...), s)
}

func appendTime(b []byte, key string, t time.Time) []byte {
	if t.IsZero() {
		return b
	}
	return jsonio.AppendTime(append(b, key...), t.UTC())
}

// A Decoder is a scanner with what reading records takes. The zero value is ready for Reset.
type Decoder struct {
	jsonio.Scanner
	// Skipped has the keys of the first few members that have been skipped.
	Skipped []string

	attrs []slog.Attr // of the groups that are being read, innermost last
	ids   []uint64
}

// SkipMember skips the value of a member that has no meaning to this release.
func (d *Decoder) SkipMember(key []byte) {
	const mostKept = 8
	if len(d.Skipped) < mostKept {
		d.Skipped = append(d.Skipped, d.Strings.Of(key))
	}
	d.Skip()
}

// readLinks reads what appendLinks writes.
func (d *Decoder) readLinks() []uint64 {
	d.ids = d.ids[:0]
	for more := d.Open('['); more; more = d.Next(']') {
		d.ids = append(d.ids, d.Uint())
	}
	return slices.Clip(append([]uint64(nil), d.ids...))
}

// Read reads an object into r, which must be zero.
func (r *Record[Kind, State]) Read(d *Decoder) {
	for more := d.Open('{'); more; more = d.Next('}') {
		r.ReadMember(d, d.Key())
	}
}

// ReadMember reads the value for a key. If that is null, it leaves the field as it is.
func (r *Record[Kind, State]) ReadMember(d *Decoder, key []byte) {
	if skipped := d.SkipNull(); skipped {
		return
	}
	switch string(key) {
	case "kind":
		r.Kind = Kind(Kinds.Read(&d.Scanner))
	case "name":
		r.Name = d.Text()
	case "over_max_names":
		r.OverMaxNames = d.Bool()
	case "notable":
		r.Notable = d.Bool()
	case "id":
		r.ID = d.Uint()
	case "parent":
		r.Parent = d.Uint()
	case "parent_name":
		r.ParentName = d.Text()
	case "links":
		r.Links = d.readLinks()
	case "process":
		r.Process = d.Text()
	case "device":
		r.Device = d.Int32()
	case "stream":
		r.Stream = d.Text()
	case "stream_id":
		r.StreamID = d.Uint()
	case "branch":
		r.Branch = d.Int32()
	case "queued":
		r.Queued = d.Time()
	case "ended":
		r.Ended = d.Time()
	case "start":
		r.Start = d.Time()
	case "uncertainty_ns":
		r.Uncertainty = d.Duration()
	case "duration_ns":
		r.Duration = d.Duration()
	case "traced":
		r.Traced = d.Bool()
	case "busy_ns":
		r.Busy = d.Duration()
	case "idle_ns":
		r.Idle = d.Duration()
	case "from":
		r.From = d.Text()
	case "state":
		r.State = State(States.Read(&d.Scanner))
	case "error":
		r.Err = d.readError()
	case "attrs":
		r.Attrs = d.readAttrs()
	default:
		d.SkipMember(key)
	}
}
