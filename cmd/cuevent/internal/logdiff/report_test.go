package logdiff_test

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/cmd/cuevent/internal/logdiff"
	"github.com/cuevent/cuevent/internal/logfile"
	"github.com/cuevent/cuevent/internal/testutil/texttest"
	"github.com/cuevent/cuevent/profile"
)

const (
	us = time.Microsecond
	ms = time.Millisecond
)

// A run adds spans to a log. Each time varies by up to 1% either way.
type run struct {
	t      *testing.T
	log    *logdiff.Log
	random *rand.Rand
	isNew  bool
	lastID uint64
	losses profile.Losses
}

// either returns the value for the run's side.
func either[T any](r *run, before, after T) T {
	if r.isNew {
		return after
	}
	return before
}

func (r *run) vary(d time.Duration) time.Duration {
	return time.Duration(float64(d) * (0.99 + 0.02*r.random.Float64()))
}

// add adds a span so many times. One with kernels is traced.
func (r *run) add(n int, span profile.Record, kernels ...profile.KernelStats) {
	for range n {
		rec, sums := span, []profile.KernelStats{}
		if rec.ID == 0 {
			rec.ID = r.newID()
		}
		rec.Duration, rec.Traced = r.vary(rec.Duration), len(kernels) > 0
		for _, k := range kernels {
			k.Total = r.vary(k.Total)
			sums = append(sums, k)
		}
		require.NoError(r.t, r.log.Add(&rec, sums))
	}
}

func (r *run) newID() uint64 { r.lastID++; return r.lastID }

func gpu(name string, d time.Duration, attrs ...slog.Attr) profile.Record {
	return profile.Record{Name: name, Duration: d, Attrs: attrs}
}

func host(name string, d time.Duration, attrs ...slog.Attr) profile.Record {
	return profile.Record{Name: name, Device: -1, Duration: d, Attrs: attrs}
}

func kernel(name string, count int, length time.Duration) profile.KernelStats {
	return profile.KernelStats{Name: name, Count: uint64(count), Total: time.Duration(count) * length}
}

func tryCompare(t *testing.T, options logdiff.Options, program func(*run)) (*logdiff.Report, error) {
	options.Noise = logdiff.DefaultNoise
	var logs []*logdiff.Log
	for i, path := range []string{"a", "b"} {
		r := &run{t: t, log: logdiff.NewLog(path, options), random: rand.New(rand.NewPCG(uint64(i), 0)), isNew: i == 1}
		program(r)
		if err := r.log.Finish(logfile.Lacks{Losses: r.losses}); err != nil {
			return nil, err
		}
		logs = append(logs, r.log)
	}
	return logdiff.Compare(logs[0], logs[1])
}

func compare(t *testing.T, options logdiff.Options, program func(*run)) *logdiff.Report {
	report, err := tryCompare(t, options, program)
	require.NoError(t, err)
	return report
}

var changeLine = regexp.MustCompile(`(?m)(~|came|went|[-+][\d.]+%) +(?:\S+ to \S+ +)?\S+ +\S+ +(mean|p\d\d|per span|count|length) +(?:\d+/\d+)? +(\S.*)$`)

// listed returns each line of the table of changes as its name, its measure and its change, to the nearest 5%.
func listed(report *logdiff.Report) (lines []string) {
	for _, m := range changeLine.FindAllStringSubmatch(report.Text(false), -1) {
		var change float64
		if _, err := fmt.Sscanf(m[1], "%f%%", &change); err == nil {
			m[1] = fmt.Sprintf("%+d%%", (int(change+1002.5)/5)*5-1000)
		}
		lines = append(lines, m[3]+": "+m[2]+" "+m[1])
	}
	return lines
}

func TestChangesAreListedByTheirCostAtLikeCounts(t *testing.T) {
	report := compare(t, logdiff.Options{}, func(r *run) {
		r.add(either(r, 100, 1000), gpu("longer log", 50*ms))
		r.add(100, gpu("rare", either(r, ms, 2*ms)))
		r.add(1000, gpu("often", either(r, 2*ms, 2200*us)))
		r.add(1000, gpu("faster", either(r, ms, 850*us)))
		r.add(100, host("often", ms))
	})
	assert.Equal(t, []string{"often [gpu0]: mean +10%", "faster [gpu0]: mean -15%", "rare [gpu0]: mean +100%"}, listed(report))
	assert.Regexp(t, `\+(199|200)\.\dms +\+10\.0% +\+6\.\d% to \+13\.\d% +\S+ +\S+ +mean +1000/1000 +often`, report.Text(false))
	assert.Contains(t, report.Text(false), "Changed: 3 of 5 spans.")
	assert.Regexp(t, `~ .* often \[host\]`, report.Text(true))
}

func TestATailThatGrewMoreHasItsOwnLine(t *testing.T) {
	report := compare(t, logdiff.Options{}, func(r *run) {
		for range 100 {
			r.add(39, gpu("a", either(r, ms, 1200*us)))
			r.add(1, gpu("a", either(r, ms, 3*ms)))
		}
	})
	assert.Equal(t, []string{"a [gpu0]: mean +25%", "a [gpu0]: p99 +200%"}, listed(report))
}

func TestKernelsAreComparedInEachSpan(t *testing.T) {
	report := compare(t, logdiff.Options{}, func(r *run) {
		r.add(either(r, 50, 200), host("call", 50*ms),
			kernel("same", 3, ms), kernel("twice", either(r, 2, 4), ms), kernel("longer", 10, either(r, ms, 1500*us)),
			kernel("split", either(r, 1, 2), either(r, 200*us, 100*us)), kernel(either(r, "v1", "v2"), 1, either(r, 900*us, 800*us)))
	})
	assert.Equal(t, []string{
		"call [host]: mean ~", "(all kernels): per span +45%", "longer: length +50%", "twice: count +100%",
		"v1: per span went", "v2: per span came", "split: count +100%", "split: length -50%",
	}, listed(report))
	slower, err := report.SlowerBy(0.1)
	require.NoError(t, err)
	assert.Empty(t, slower, "the span is no slower")
	assert.Contains(t, report.Text(false), "Changed: 0 of 1 span, and 5 of 6 kernels.")
}

func TestKernelsThatWereNotTracedDidNotGo(t *testing.T) {
	report := compare(t, logdiff.Options{}, func(r *run) {
		r.add(either(r, 100, 0), gpu("once", ms), kernel("k", 1, ms))
		r.add(either(r, 0, 100), gpu("once", ms))
		r.add(either(r, 100, 10), gpu("at times", ms), kernel("k", 1, ms))
		r.add(either(r, 1, 0), gpu("at times", ms), kernel("k", 1, ms), kernel("tuning", 1, us))
		r.add(either(r, 0, 90), gpu("at times", ms))
	})
	assert.Empty(t, listed(report))
	assert.Contains(t, report.Text(false), "No change in the time of 2 spans and 1 kernel.")
	assert.Contains(t, report.Text(false), "since a log traced too few of these spans: once\n")
	assert.Contains(t, report.Text(false), "too seldom to compare: tuning\n")
}

func TestKernelsOutsideSpansAreComparedByLength(t *testing.T) {
	report := compare(t, logdiff.Options{}, func(r *run) {
		for i := range either(r, 50, 100) {
			unsampled := kernel("k", 1, ms)
			unsampled.Span = "a"
			require.NoError(t, r.log.Add(nil, []profile.KernelStats{kernel("k", 1+i, r.vary(either(r, ms, 2*ms))), kernel("same", 1+i, r.vary(ms)), unsampled}))
		}
	})
	assert.Equal(t, []string{"k: length +100%"}, listed(report))
	assert.Contains(t, report.Text(false), "(no span) [gpu0]")
	assert.Contains(t, report.Text(false), "Left out of the new log: 100ms of kernels")
}

func TestGPUsAreComparedWithThemselvesUnlessTheyMoved(t *testing.T) {
	on := func(device int, rec profile.Record) profile.Record { rec.Device = device; return rec }
	report := compare(t, logdiff.Options{}, func(r *run) {
		r.add(either(r, 300, 100), on(0, gpu("shifted", ms)))
		r.add(either(r, 100, 300), on(1, gpu("shifted", 3*ms)))
		r.add(100, on(0, gpu("one slower", ms)))
		r.add(100, on(1, gpu("one slower", either(r, ms, 2*ms))))
		r.add(100, on(either(r, 0, 2), gpu("moved", either(r, ms, 1500*us))))
	})
	assert.Equal(t, []string{"one slower [gpu1]: mean +100%", "moved [gpu0 to gpu2]: mean +50%"}, listed(report))
}

func TestWhatCannotBeComparedIsSaid(t *testing.T) {
	failed := profile.Record{Name: "flaky", Err: errors.New("fault")}
	text := compare(t, logdiff.Options{}, func(r *run) {
		r.add(7, gpu(either(r, "went", texttest.Awkward), ms))
		r.add(either(r, 4, 9), gpu("few", either(r, ms, 9*ms)))
		r.add(either(r, 0, 9), profile.Record{Name: "few", Err: failed.Err})
		for i := range 200 {
			r.add(1, gpu("flaky", ms))
			r.add(either(r, 1, 3), failed)
			r.add(1-min(i/10, 1), gpu("varied", time.Duration(1+i)*ms))
		}
		r.add(9, profile.Record{Name: "broken", Err: either(r, nil, failed.Err)})
		r.add(3, profile.Record{Name: "unique", OverMaxNames: true})
		r.losses.Unsampled = either[uint64](r, 0, 12)
	}).Text(false)
	for _, want := range []string{
		`Only in the old log:\n.*\n +7 +0 .* went \[gpu0\]\n`,
		`Only in the new log:\n.*\n +7 +0 .* ` + regexp.QuoteMeta(texttest.Shown),
		`Failed spans:\n.*\n +came +0 of 9 +9 of 9 +broken .*\n +came +0 of 4 +9 of 18 +few .*\n +more +200 of 400 +600 of 800 +flaky`,
		`Too few to compare.*\n.*\n.* 4/9 +few \[gpu0\]\n\n`,
		`too varied to show a change of 10%: varied\n`,
		`Left out of the new log: 12 spans skipped by sampling; 3 spans whose names`,
	} {
		assert.Regexp(t, want, text)
	}
}

func TestByComparesLikeWithLike(t *testing.T) {
	program := func(r *run) {
		for i := range 400 {
			size := 1
			if i%4 < either(r, 1, 3) {
				size = 8
			}
			// The request has the key. One child comes before it, and a grandchild after it.
			request := host("request", time.Duration(size)*2*ms, slog.Group("batch", slog.Int("size", size)))
			model, layer := gpu("model", time.Duration(size)*ms), gpu("layer", time.Duration(size)*ms)
			request.ID, model.ID = r.newID(), r.newID()
			model.Parent, layer.Parent = request.ID, model.ID
			r.add(1, model, kernel("gemm", 1, time.Duration(size)*ms), kernel("norm", 1, either(r, 10*us, time.Duration(10+10*(size/8))*us)))
			r.add(1, request)
			r.add(1, layer)
		}
		r.add(10, gpu("keyless", ms))
		r.add(either(r, 0, 10), host("request", ms, slog.Group("batch", slog.Int("size", 64))))
	}
	report := compare(t, logdiff.Options{}, program)
	assert.Contains(t, listed(report), "gemm: length +125%")
	assert.Contains(t, report.Text(false), "-by KEY compares like with like. The spans have: batch.size\n")

	report = compare(t, logdiff.Options{By: []string{"batch.size"}}, program)
	assert.NotContains(t, report.Text(false), "-by KEY")
	assert.Equal(t, []string{"model [gpu0 batch.size=8]: mean ~", "(all kernels): per span ~", "norm: length +100%"}, listed(report))
	assert.Regexp(t, `Only in the new log:\n.*\n.* request \[host batch.size=64\]`, report.Text(false))
	assert.Regexp(t, `100/300 +layer \[gpu0 batch.size=8\]`, report.Text(true))
	assert.Regexp(t, `10/10 +keyless \[gpu0\]`, report.Text(true))

	report = compare(t, logdiff.Options{By: []string{"batch.size"}, Name: regexp.MustCompile("^layer$")}, program)
	assert.Contains(t, report.Text(false), "No change in the time of 2 spans.", "spans that are not chosen still lend their values")
}

func TestAChoiceThatCannotBeMetIsAnError(t *testing.T) {
	program := func(r *run) {
		for i := range 5000 {
			r.add(1, gpu("a", ms, slog.Int("id", i), slog.Int(either(r, "size", "batch"), 1)))
		}
		r.add(1, gpu("b", ms))
	}
	for want, options := range map[string]logdiff.Options{
		`-name c matches no span; b has a, b`:                           {Name: regexp.MustCompile("c")},
		`b: -by: no span has the attribute "size"; there are batch, id`: {By: []string{"size"}},
		`the attribute "id" is on none of the chosen spans`:             {By: []string{"id"}, Name: regexp.MustCompile("b")},
		`-by id makes more than 4096 groups, such as id=4096`:           {By: []string{"id"}},
	} {
		_, err := tryCompare(t, options, program)
		assert.ErrorContains(t, err, want)
	}
	_, err := tryCompare(t, logdiff.Options{}, func(r *run) { r.add(either(r, 1, 0), gpu("a", ms)) })
	assert.EqualError(t, err, "b has no finished spans")
}

func TestOnlyASureChangeFailsTheGate(t *testing.T) {
	report := compare(t, logdiff.Options{}, func(r *run) {
		r.add(100, gpu("borderline", either(r, ms, 1110*us)))
		r.add(100, gpu("slower", either(r, ms, 1200*us)))
		r.add(100, gpu("faster", either(r, 2*ms, ms)))
		r.add(100, host("does not wait", 10*us), kernel("k", 1, either(r, 100*us, 150*us)))
	})
	slower, err := report.SlowerBy(0.1)
	require.NoError(t, err)
	require.Len(t, slower, 2)
	assert.Regexp(t, `^slower \[gpu0\]: its mean is up by at least 16\.\d%$`, slower[0])
	assert.Regexp(t, `^does not wait \[host\]: its kernels' time is up by at least 45`, slower[1])

	_, err = compare(t, logdiff.Options{}, func(r *run) { r.add(100, gpu(either(r, "a", "b"), ms)) }).SlowerBy(0.1)
	assert.ErrorContains(t, err, "nothing to judge by")
}

func TestLongListsAreCutAndCounted(t *testing.T) {
	report := compare(t, logdiff.Options{}, func(r *run) {
		var kernels []profile.KernelStats
		for i := range 25 {
			kernels = append(kernels, kernel(fmt.Sprint(strings.Repeat("k", 500), i), 1, either(r, ms, 2*ms)))
			r.add(either(r, 1, 0), gpu(fmt.Sprint("span", i), ms))
		}
		r.add(50, gpu("a", ms), kernels...)
	})
	assert.Regexp(t, `(?s)and 15 more, which -all lists.*and 5 more, which -all lists`, report.Text(false))
	assert.NotContains(t, report.Text(true), "more, which")
	for line := range strings.Lines(report.Text(true)) {
		assert.LessOrEqual(t, len(strings.Split(line, "kkk")[0]), 120, "the figures come before a name")
	}
}

func TestTimesOfZeroAndTheLargestGiveNumbers(t *testing.T) {
	report := compare(t, logdiff.Options{}, func(r *run) {
		r.add(50, gpu("nothing", 0), kernel("k", 1, 0))
		r.add(50, gpu("from nothing", either(r, 0, ms)))
		r.add(50, gpu("to nothing", either[time.Duration](r, 1<<62, -1)))
	})
	assert.NotContains(t, report.Text(true), "NaN")
	assert.Contains(t, report.Text(true), "Changed: 2 of 3 spans, and 0 of 1 kernel.")
}
