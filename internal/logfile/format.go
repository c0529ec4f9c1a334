// Package logfile is the format of package gpulog's files, and reads them. docs/logs.md describes the format.
//
// A run is what one sink writes, as a numbered series of files. Each begins with a [Header], and its other lines are records, [Sums], pending
// records, [Status] lines and marks of gaps. The format is stored, so what any release has written must stay readable: see testdata.
package logfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/cuevent/cuevent/internal/jsonio"
	"github.com/cuevent/cuevent/internal/recordjson"
	"github.com/cuevent/cuevent/profile"
)

// Version is the one that is written, and the newest that is read. Adding a member does not change it.
const Version = 1

// MaxLine is the most bytes that a line may have.
const MaxLine = 1 << 20

// Extension ends the name of each file.
const Extension = ".jsonl"

// The header of every version begins with headerStart, and has a "version" and a "run".
const (
	formatKey   = `{"format":`
	headerStart = formatKey + `"gpulog",`
)

// A Header is the first line of a file.
type Header struct {
	Format  string    `json:"format"`
	Version int       `json:"version"`
	Run     string    `json:"run"`
	File    int       `json:"file"`    // from 1
	Started time.Time `json:"started"` // the run
	Time    time.Time `json:"time"`    // when the file was begun
	Host    string    `json:"host"`
	PID     int       `json:"pid"`
	Program string    `json:"program"`
	Build   Build     `json:"build"`
	GPUs    []GPU     `json:"gpus"`

	// These are of the run's earlier files.
	SpansBefore  uint64 `json:"spans_before,omitzero"`
	LossesBefore Losses `json:"losses_before,omitzero"`
}

// A Build says what a program was made from.
type Build struct {
	Go       string `json:"go"`
	Platform string `json:"platform"`
	Package  string `json:"package,omitzero"`
	Version  string `json:"version,omitzero"`
	Revision string `json:"revision,omitzero"`
	Modified bool   `json:"modified,omitzero"`
	Cuevent  string `json:"cuevent,omitzero"`
}

// A GPU is a device that a run has used.
type GPU struct {
	Device  int    `json:"device"`
	Name    string `json:"name"`
	UUID    string `json:"uuid"`
	Compute string `json:"compute"`       // its capability, as in "9.0"
	CUDA    string `json:"cuda,omitzero"` // the newest version that its driver supports
}

// Losses is a [profile.Losses] as it is stored.
type Losses struct {
	Unsampled   uint64 `json:"unsampled,omitzero"`
	OverLimit   uint64 `json:"over_limit,omitzero"`
	Renamed     uint64 `json:"renamed,omitzero"`
	Undelivered uint64 `json:"undelivered,omitzero"`
	Overrun     uint64 `json:"overrun,omitzero"`
	Truncated   uint64 `json:"truncated,omitzero"`
	Kernels     uint64 `json:"kernels,omitzero"`
}

// Combine returns the result of f for each count of l and of other.
func (l Losses) Combine(other Losses, f func(a, b uint64) uint64) Losses {
	return Losses{
		f(l.Unsampled, other.Unsampled), f(l.OverLimit, other.OverLimit), f(l.Renamed, other.Renamed), f(l.Undelivered, other.Undelivered),
		f(l.Overrun, other.Overrun), f(l.Truncated, other.Truncated), f(l.Kernels, other.Kernels),
	}
}

// Plus returns the sum of the two.
func (l Losses) Plus(other Losses) Losses {
	return l.Combine(other, func(a, b uint64) uint64 { return a + b })
}

// A Status says that at its time the pending records so far were still so, apart from those that are gone. The first in a file
// follows the lines of all that had not finished, so any others are gone too.
type Status struct {
	Closed   bool      `json:"closed,omitzero"` // the sink has been, so this is the run's last line
	Time     time.Time `json:"time"`
	Gone     []uint64  `json:"gone,omitempty"`    // the IDs of pending records for which no other is coming
	Unlisted int       `json:"unlisted,omitzero"` // counts the pending records that there was no room for
	Losses   Losses    `json:"losses,omitzero"`   // since the run began
	GPUs     []GPU     `json:"gpus,omitempty"`    // all of them, if there is a new one
}

// Sums are those of some of the kernels of one span. The KernelStats need no Span or Mean.
type Sums struct {
	Parent     uint64
	ParentName string
	Kernels    []profile.KernelStats
}

// Append appends h's line.
func (h Header) Append(b []byte) []byte {
	h.Format, h.Version, h.Started, h.Time = "gpulog", Version, h.Started.UTC(), h.Time.UTC()
	h.GPUs = append([]GPU{}, h.GPUs...) // so that it is never null
	line, _ := json.Marshal(h)          // which fails only after the year 9999
	return append(append(b, line...), '\n')
}

// BeginsLog reports whether the first bytes of a file are those of a header, or as much of one as a cut has left.
func BeginsLog(start []byte) bool {
	return bytes.HasPrefix(start, []byte(headerStart)) || bytes.HasPrefix([]byte(headerStart), start)
}

// Append appends s's line.
func (s Status) Append(b []byte) []byte {
	s.Time = s.Time.UTC()
	value, _ := json.Marshal(s) // which fails only after the year 9999
	return append(append(append(b, `{"status":`...), value...), "}\n"...)
}

// EndsRun reports whether the last bytes of a file have the status of a sink that was closed. That is under 512 bytes long.
func EndsRun(end []byte) bool { return bytes.Contains(end, []byte("\n"+`{"status":{"closed":true`)) }

// Append appends s's line.
func (s *Sums) Append(b []byte) []byte {
	b = jsonio.AppendUint(append(b, `{"sums":{"parent":`...), s.Parent)
	b = jsonio.AppendString(append(b, `,"parent_name":`...), s.ParentName)
	b = append(b, `,"kernels":[`...)
	for i := range s.Kernels {
		k := &s.Kernels[i]
		if i > 0 {
			b = append(b, ',')
		}
		b = jsonio.AppendString(append(b, `{"name":`...), k.Name)
		if k.Kind != profile.KindKernel {
			b = recordjson.Kinds.Append(append(b, `,"kind":`...), int(k.Kind))
		}
		b = jsonio.AppendInt(append(b, `,"device":`...), int64(k.Device))
		b = jsonio.AppendUint(append(b, `,"count":`...), k.Count)
		b = jsonio.AppendInt(append(b, `,"total_ns":`...), int64(k.Total))
		b = jsonio.AppendInt(append(b, `,"max_ns":`...), int64(k.Max))
		b = append(b, '}')
	}
	return append(b, "]}}\n"...)
}

type storedRecord = recordjson.Record[profile.Kind, profile.State]

// AppendRecord appends the line of a span that has finished or failed, or of a single kernel.
func AppendRecord(b []byte, rec *profile.Record) ([]byte, error) {
	b, err := (*storedRecord)(rec).Append(b)
	return append(b, '\n'), err
}

// AppendPending appends the line of a record as it was at a time before the sink had been given it.
func AppendPending(b []byte, rec *profile.Record, at time.Time) ([]byte, error) {
	b, err := (*storedRecord)(rec).Append(append(b, `{"pending":`...))
	return append(jsonio.AppendTime(append(b, `,"time":`...), at.UTC()), "}\n"...), err
}

// AppendLost appends a line that stands for others, which the disk had no room or no time for until a time.
func AppendLost(b []byte, until time.Time) []byte {
	return append(jsonio.AppendTime(append(b, `{"lost_until":`...), until.UTC()), "}\n"...)
}

// IsFinished reports whether a pending record is of a span that has finished, and whose record was being held back.
func IsFinished(rec *profile.Record) bool {
	return rec.State == profile.StateFinished && rec.Err == nil
}

// IsGrowing reports whether the Duration of a pending record grows with the time, which saves writing it again.
func IsGrowing(rec *profile.Record) bool {
	return rec.Err == nil && (rec.State == profile.StateRunning || rec.State == profile.StateQueued && rec.Duration > 0)
}

// Check returns an error for a record that no profiler can have made, and that a log may not have.
func Check(rec *profile.Record) error {
	switch {
	case !recordjson.Kinds.Has(int(rec.Kind)):
		return fmt.Errorf("%d is not a kind of record", rec.Kind)
	case !recordjson.States.Has(int(rec.State)):
		return fmt.Errorf("%d is not a state", rec.State)
	case rec.Branch < 0:
		return errors.New("the branch is negative")
	}
	return checkDevice(rec.Device)
}

func checkDevice(device int) error {
	if device < -1 || device > math.MaxInt16 {
		return fmt.Errorf("the device %d is not from -1 to %d", device, math.MaxInt16)
	}
	return nil
}
