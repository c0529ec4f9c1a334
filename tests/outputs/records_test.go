package outputs

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/cuevent/cuevent/internal/testutil/texttest"
	"github.com/cuevent/cuevent/profile"
)

const µs = time.Microsecond

var epoch = time.Date(2026, 1, 2, 3, 4, 5, 1000, time.UTC) // a trace starts 1µs earlier

// span returns a span of GPU 0 that was queued 20µs before it ran.
func span(stream, name string, start, end time.Duration) profile.Record {
	return profile.Record{
		Name: name, Stream: stream, Uncertainty: 2 * µs,
		Queued: epoch.Add(start - 20*µs), Start: epoch.Add(start), Duration: end - start,
	}
}

// family has two requests at once. The second has a child on the host that failed, and a model of two layers.
func family() *profile.Recorder {
	member := func(id, parent uint64, stream, name string, start, end time.Duration) profile.Record {
		rec := span(stream, name, start, end)
		rec.ID, rec.Parent = id, parent
		if stream == "" {
			rec.Device, rec.Queued, rec.Uncertainty = -1, rec.Start, 0
		}
		return rec
	}
	return recorderOf(10,
		member(1, 99, "", "health", 0, 999*µs), member(2, 0, "", "request", 10*µs, 500*µs), failedAtItsEnd(member(3, 2, "", "parse", 20*µs, 320*µs)),
		member(4, 2, "compute", "model", 300*µs, 950*µs), member(5, 4, "compute", "prefill", 310*µs, 590*µs), member(6, 4, "compute", "decode", 600*µs, 900*µs))
}

// failedAtItsEnd returns a host span as Span.Fail leaves it.
func failedAtItsEnd(rec profile.Record) profile.Record {
	rec.Err, rec.Ended, rec.Duration = errors.New("refused"), rec.Start.Add(rec.Duration), 0
	return rec
}

func recorderOf(limit int, records ...profile.Record) *profile.Recorder {
	r := profile.NewRecorder(limit)
	for _, rec := range records {
		r.Handle(context.Background(), rec)
	}
	return r
}

// everyKind covers a millisecond, and has every kind of record at its middle.
// One more has left the last records, and is kept as the slowest of its name.
func everyKind() *profile.Recorder {
	matmul := span("compute", "matmul", 399*µs, 599*µs)
	matmul.Attrs = []slog.Attr{slog.Int("batch", 8)}
	awkward := span(texttest.Awkward, texttest.Awkward, 450*µs, 550*µs)
	awkward.Device, awkward.Attrs = 1, texttest.Attrs()
	failed := span("copy", "download", 499*µs, 499*µs)
	failed.Queued, failed.Err = failed.Start, errors.New(texttest.Awkward)
	return recorderOf(8,
		span("copy", "upload", -900*µs, -800*µs),
		profile.Record{Name: "request", Device: -1, Queued: epoch, Start: epoch, Duration: 999 * µs},
		span("compute", "step", 100*µs, 700*µs), matmul,
		span("compute", "softmax", 598*µs, 648*µs), // overlaps matmul within its uncertainty
		span("compute", "crossing", 680*µs, 900*µs),
		span("copy", "upload", 30*µs, 80*µs), failed, awkward)
}
