package outputs

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/cuevent/cuevent/internal/testutil/seeded"
	"github.com/cuevent/cuevent/internal/testutil/texttest"
	"github.com/cuevent/cuevent/profile"
)

// queueArrows returns the arrow that leads to each of these spans from where it was queued.
func queueArrows(names ...string) (arrows []string) {
	for _, name := range names {
		arrows = append(arrows, "queue "+name+" -> "+name)
	}
	return arrows
}

func TestPerfettoImportsTheTrace(t *testing.T) {
	t.Parallel()
	p := startPerfetto(t)
	t.Run("as written", func(t *testing.T) { checkImports(t, p) })
	p.recentOrder = true
	t.Run("in the order of later versions", func(t *testing.T) { checkImports(t, p) })
}

func checkImports(t *testing.T, p perfetto) {
	onHost := func(name string, start, end time.Duration) profile.Record {
		return profile.Record{Name: name, Device: -1, Queued: epoch.Add(start), Start: epoch.Add(start), Duration: end - start}
	}
	linked := func(rec profile.Record, id uint64, links ...uint64) profile.Record {
		rec.ID, rec.Links = id, links
		return rec
	}

	t.Run("a broken trace has problems", func(t *testing.T) {
		p.ask(t, "trace", `{"traceEvents":[{"ph":"s","cat":"c","name":"n","id":1,"pid":1,"tid":1,"ts":1}]}`)
		assert.Equal(t, []string{"flow_no_enclosing_slice"}, p.problems(t))
	})

	t.Run("every kind of record", func(t *testing.T) {
		p.load(t, everyKind())
		for track, want := range wantTracks {
			assert.Equal(t, want, p.spans(t, track), track)
		}
		assert.Equal(t, []string{"upload 100", "upload 50", "download (failed) 0"}, p.spans(t, "GPU 0/copy"))
		assert.ElementsMatch(t, queueArrows("upload", "upload", "step", "matmul", "softmax", "crossing", texttest.Shown), p.arrows(t))
		assert.ElementsMatch(t,
			[]string{"request", "upload", "upload", "step", "matmul", "softmax", "crossing", "download (failed)", texttest.Shown},
			p.query(t, `select name from slice where extract_arg(arg_set_id, 'args.id') is not null`), "only spans have an id")
	})

	t.Run("nested spans that start at the same instant", func(t *testing.T) {
		p.load(t, recorderOf(10,
			linked(span("compute", "kernel", 100*µs, 200*µs), 1, 2),
			linked(span("compute", "graph", 100*µs, 400*µs), 2),
			linked(span("compute", "batch", 100*µs, 400*µs+1), 3, 4, 99), // 99 is no longer kept
			linked(span("copy", "upload", 50*µs, 90*µs), 4),
			linked(onHost("request", 0, 500*µs), 5, 3),
			linked(onHost("parse", 0, 10*µs), 6, 2)))

		assert.Equal(t, []string{"batch 300", "batch > graph 300", "graph > kernel 100"}, p.spans(t, "GPU 0/compute"))
		assert.ElementsMatch(t,
			append(queueArrows("kernel", "graph", "batch", "upload"), "upload -> batch", "request -> batch", "parse -> graph"),
			p.arrows(t))
	})

	t.Run("requests are packed", func(t *testing.T) {
		p.load(t, recorderOf(10, onHost("request", 0, 90*µs), onHost("parse", 5*µs, 50*µs),
			onHost("request", 10*µs, 30*µs), onHost("request", 30*µs, 60*µs), onHost("request", 90*µs, 100*µs)))
		assert.Equal(t, []string{"request 90", "request > parse 45", "request 10"}, p.spans(t, "Host/spans"))
		assert.Equal(t, []string{"request 20", "request 30"}, p.spans(t, "Host/spans (overlap 1)"))
	})

	t.Run("children are nested in their parents or joined to them", func(t *testing.T) {
		p.load(t, family())
		assert.Equal(t, []string{"health 999"}, p.spans(t, "Host/spans"))
		assert.Equal(t, []string{"request 490", "request > parse (failed) 300"}, p.spans(t, "Host/spans (overlap 1)"))
		assert.Equal(t, []string{"model 650", "model > prefill 280", "model > decode 300"}, p.spans(t, "GPU 0/compute"))
		assert.ElementsMatch(t, append(queueArrows("model", "prefill", "decode"), "request -> model"), p.arrows(t))
		assert.ElementsMatch(t, []string{"parse (failed)", "model"}, p.query(t, `select name from slice where extract_arg(arg_set_id, 'args.parent') = 2`))
	})

	t.Run("kernels", func(t *testing.T) {
		p.load(t, oneCall().recorder())
		for track, want := range wantKernelTracks {
			assert.Equal(t, want, p.spans(t, track), track)
		}
		assert.ElementsMatch(t, append(queueArrows("step"), "bert -> copy host to device"), p.arrows(t))
		assert.Equal(t, []string{wholeGemm}, p.query(t, `select extract_arg(arg_set_id, 'args.attrs.name') from slice where category = 'kernel' and name like 'sm90%'`))
	})

	t.Run("any kernels", func(t *testing.T) {
		seeded.Check(t, func(t *rapid.T) {
			var r recording
			calls := []profile.Record{r.add(call("a", 0, µs)), r.add(call("b", 0, 2*µs))}
			kernels := rapid.SliceOfN(rapid.Custom(crowdedRecord), 1, 30).Draw(t, "kernels")
			for _, k := range kernels {
				k.Kind, k.Name, k.Device, k.Parent = profile.KindKernel, "k", 0, rapid.SampledFrom(calls).Draw(t, "call").ID
				r.add(k)
			}
			p.load(t, r.recorder())

			require.Len(t, p.query(t, `select name from slice where name like 'k%'`), len(kernels))
			require.Equal(t, []string{"right"}, p.query(t, `select distinct iif(
				extract_arg(a.arg_set_id, 'args.id') = extract_arg(b.arg_set_id, 'args.parent') or
				extract_arg(b.arg_set_id, 'args.id') = extract_arg(a.arg_set_id, 'args.parent'), 'right', 'wrong')
				from flow join slice a on a.id = slice_out join slice b on b.id = slice_in`))
		})
	})

	t.Run("any spans and links", func(t *testing.T) {
		seeded.Check(t, func(t *rapid.T) {
			records := rapid.SliceOfN(rapid.Custom(crowdedRecord), 1, 30).Draw(t, "records")
			var names, arrows, links []string
			for i := range records {
				rec := &records[i]
				rec.ID, rec.Name = uint64(i+1), strconv.Itoa(i+1)
				rec.Queued = rec.Queued.Add(-time.Duration(i)) // or a link could be taken for that of a replay
				name := rec.Name
				if rec.Err != nil {
					name += " (failed)"
				} else if rec.Device >= 0 {
					arrows = append(arrows, queueArrows(name)...)
				}
				if other := rapid.IntRange(0, i).Draw(t, "link"); other > 0 {
					rec.Links = []uint64{uint64(other)}
					links = append(links, fmt.Sprint(other, " ", rec.ID))
				}
				names = append(names, name)
			}
			p.load(t, recorderOf(len(records), records...))

			require.ElementsMatch(t, names, p.query(t, `select name from slice where name not like 'queue %'`))
			require.ElementsMatch(t, arrows, slices.DeleteFunc(p.arrows(t), func(arrow string) bool { return arrow[0] != 'q' }))
			require.ElementsMatch(t, links, p.query(t, `select min(a, b) || ' ' || max(a, b) from (
				select extract_arg(a.arg_set_id, 'args.id') a, extract_arg(b.arg_set_id, 'args.id') b from flow
				join slice a on a.id = slice_out join slice b on b.id = slice_in) where a is not null`))
		})
	})
}

// crowdedRecord draws from so few times that records often start or end together.
func crowdedRecord(t *rapid.T) profile.Record {
	tick := rapid.SampledFrom([]time.Duration{1, 333, µs}).Draw(t, "tick")
	ticks := func(label string) time.Duration { return tick * time.Duration(rapid.IntRange(0, 4).Draw(t, label)) }
	rec := profile.Record{
		Device: rapid.IntRange(-1, 0).Draw(t, "device"),
		Queued: epoch, Start: epoch.Add(ticks("start")), Duration: ticks("length"),
	}
	if rec.Device >= 0 {
		rec.Uncertainty = ticks("uncertainty")
	}
	if rapid.IntRange(0, 7).Draw(t, "outcome") == 7 {
		rec.Duration, rec.Err = 0, errors.New("fault")
	}
	return rec
}
