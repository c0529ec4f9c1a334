package outputs

import (
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// These are cases of TestPage, on which spans are marked as slow, and why.

// A batch is what a workload gives for each number.
type batch struct {
	length time.Duration
	slow   bool // it then takes 3.5 times as long, on the device
	attrs  []slog.Attr
}

func marksSlowSpansAndNoSizes(t *testing.T, b *browser) {
	const batches = 400
	random := rand.New(rand.NewPCG(1, 2))
	sized := func(size int) batch {
		return batch{length: time.Duration(size) * ms, attrs: []slog.Attr{slog.Int("size", size)}}
	}
	slowIf := func(slow bool, b batch) batch {
		b.slow = slow
		return b
	}
	plain := batch{length: 2 * ms}
	workloads := []struct {
		name string
		next func(n int) batch
	}{
		{"a few", func(n int) batch { return slowIf(n%50 == 7, plain) }},
		{"a quarter", func(n int) batch { return slowIf(n%4 == 0, plain) }},
		{"a half", func(int) batch { return slowIf(random.IntN(2) == 0, plain) }},
		{"the second half", func(n int) batch { return slowIf(n >= batches/2, plain) }},
		{"nine in ten", func(n int) batch { return slowIf(n%10 != 0, plain) }},
		{"a half with a flag", func(n int) batch { return batch{2 * ms, n%2 == 0, []slog.Attr{slog.Bool("slow", n%2 == 0)}} }},
		{"a half of some users", func(int) batch {
			return batch{2 * ms, random.IntN(2) == 0, []slog.Attr{slog.String("user", fmt.Sprint("u", random.IntN(6)))}}
		}},
		{"a third of each size", func(int) batch { return slowIf(random.IntN(3) == 0, sized(1<<random.IntN(4))) }},
		{"two sizes", func(int) batch { return sized(1 + 7*random.IntN(2)) }},
		{"a few large", func(n int) batch { return sized(max(1, 16*(n%20-18))) }},
		{"sizes in turn", func(n int) batch { return sized(1 << (3 * (2 * n / batches))) }},
		{"any size", func(int) batch { return sized(1 + random.IntN(200)) }},
		{"two kinds", func(n int) batch {
			return batch{length: time.Duration(1+n%2*9) * ms, attrs: []slog.Attr{slog.String("phase", []string{"decode", "prefill"}[n%2])}}
		}},
		{"sizes not given", func(int) batch { return batch{length: time.Duration(1+random.IntN(8)) * ms} }},
		{"doubling sizes not given", func(int) batch { return batch{length: ms << random.IntN(4)} }},
	}

	// Each batch has a layer with no attributes, which must be judged by those of the batch.
	var r recording
	slow := map[string]int{}
	for _, w := range workloads {
		var at time.Duration
		for n := range batches {
			next := w.next(n)
			length := time.Duration(float64(next.length) * math.Exp(0.02*random.NormFloat64()))
			if next.slow {
				length, slow[w.name] = length*7/2, slow[w.name]+1
			}
			rec := span(w.name, w.name, at, at+length)
			rec.Attrs, rec.Ended = append([]slog.Attr{slog.Int("batch", n)}, next.attrs...), rec.Start.Add(10*µs)
			r.add(rec)
			r.add(span(w.name, "layer of "+w.name, at+10*µs, at+length-10*µs))
			at += length + 50*µs
		}
	}
	b.show(r.recorder())
	total := 0
	for _, w := range workloads {
		assert.Equal(t, fmt.Sprint(2*slow[w.name], " spans found"), b.search(fmt.Sprintf("stream=%q outlier=device", w.name)), w.name)
		total += 2 * slow[w.name]
	}
	assert.Equal(t, fmt.Sprintf("%d,%03d spans found", total/1000, total%1000), b.search("outlier=any"), "none is put down to the host")

	b.search(`name="a quarter"`)
	assert.Regexp(t, `^a quarter \S+ slow on the device worst of 100 · 3\.\d× median( of the fastest 75%)? · batch=`, b.texts("#slowest li")[0])
	b.search(`name="nine in ten"`)
	assert.Regexp(t, `slow on the device worst of 360 · 3\.\d× median of the fastest 10% · `, b.texts("#slowest li")[0])
	b.search(`name="a third of each size"`)
	b.do("click", "#slowest .lead")
	assert.Regexp(t, `\|median\|[78][.\d]*ms of the fastest \d+% for its size\|`, b.details())
}

func marksNoLateHostAsTheDevice(t *testing.T, b *browser) {
	var r recording
	add := func(name string, at, length, beforeEnd time.Duration) {
		rec := span(name, name, at, at+length)
		rec.Ended = rec.Start.Add(beforeEnd - rec.Uncertainty)
		r.add(rec)
	}
	for i := range time.Duration(100) {
		at, late := i*20*ms, time.Duration(0)
		if i%3 == 0 {
			late = 4 * ms
		}
		r.add(call("request", at, at+3*ms+late))
		add("stalled", at, 2*ms+late, 10*µs+late)
		// Queueing the work takes 3 ms anyway. A backlog on the stream can hide a part of that from a span that was late too.
		add("unclear", at, 4*ms+late, 3*ms+late*3/8)
		add("slow", at, 4*ms+late, 3*ms)
	}
	add("slow", 3*time.Second, 9*ms, 8*ms)
	b.show(r.recorder())
	assert.Regexp(t, `^slow 9ms host delay ≤ 8ms [^|]*\|.*slow 8ms slow on the device worst of 34 `, b.text("#slowest li"))
	for query, want := range map[string]int{
		"stalled outlier=host": 34, "unclear outlier=unknown": 34, "request outlier=unknown": 34, "slow outlier=device": 34, "outlier=device": 34,
	} {
		assert.Equal(t, fmt.Sprint(want, " spans found"), b.search(query), query)
	}
	b.do("edit", "#host=request")
	assert.Equal(t, "request 7ms  worst of 34 · 2.3× median of the fastest 66% · host span", b.texts("#slowest li")[0])
}
