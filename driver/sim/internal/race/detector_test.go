package race

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/cuevent/cuevent/internal/testutil/seeded"
)

// The model keeps every use for ever, and for each moment the set of all the work before it.

type modelMoment struct {
	moment *Moment
	before map[*Work]bool
}

func (m modelMoment) join(other modelMoment) modelMoment {
	both := map[*Work]bool{}
	maps.Copy(both, m.before)
	maps.Copy(both, other.before)
	return modelMoment{Join(m.moment, other.moment), both}
}

type modelUse struct {
	Use
	work *Work
}

type modelLine struct {
	Line
	tail    modelMoment
	pending []*Work
}

// A model runs random steps on a Detector, and compares what that says of each use with the truth.
type model struct {
	t        *rapid.T
	detector Detector
	lines    [4]*modelLine
	events   [3]modelMoment
	seen     modelMoment
	uses     []modelUse
	before   map[*Work]map[*Work]bool // the work before the end of each

	reported  []Side // the other side of each race of the latest use
	unchecked bool
	outcomes  map[string]int
}

func (m *model) pick(what string, n int) int { return rapid.IntRange(0, n-1).Draw(m.t, what) }

func (m *model) drawUse() Use {
	from := uint64(m.pick("from", 60))
	length := rapid.SampledFrom([]uint64{1, 1, 1, 2, 5, 40}).Draw(m.t, "length")
	return Use{Range: Range{from, from + length}, Write: m.pick("write", 3) == 0, Shape: m.pick("shape", 4) == 3, Buffer: m}
}

// judge is called once the detector has checked u, which comes after at.
func (m *model) judge(u Use, at modelMoment) {
	var racing []modelUse
	for _, v := range m.uses {
		if (u.Write || v.Write) && (!u.Shape || !v.Shape) && u.From < v.To && v.From < u.To && !at.before[v.work] && !m.seen.before[v.work] {
			racing = append(racing, v)
		}
	}
	for _, side := range m.reported {
		require.True(m.t, slices.ContainsFunc(racing, func(v modelUse) bool { return side == Side{v.work.Access, v.Write, v.Field} }), "a false alarm")
	}
	switch {
	case m.unchecked:
		m.outcomes["unchecked"]++
	case len(racing) == 0:
		m.outcomes["ordered"]++
		if m.detector.summaries.Len() > 0 {
			m.outcomes["ordered, over a limit"]++
		}
	default:
		m.outcomes["race"]++
		require.NotEmpty(m.t, m.reported, "it missed a race")
		for _, v := range racing {
			named := slices.ContainsFunc(m.reported, func(s Side) bool { return s.Site == v.work.Site && s.Write == v.Write })
			require.True(m.t, named || m.superseded(v, u), "it left out the race with %v", v.work.Site)
		}
	}
	m.reported, m.unchecked = nil, false
}

// superseded reports whether each byte that v shares with u was used again by work that waited for v.
func (m *model) superseded(v modelUse, u Use) bool {
	for b := max(u.From, v.From); b < min(u.To, v.To); b++ {
		if !slices.ContainsFunc(m.uses, func(later modelUse) bool {
			return later.From <= b && b < later.To && (later.Write || !v.Write) && (!later.Shape || v.Shape) &&
				later.work != v.work && m.before[later.work][v.work]
		}) {
			return false
		}
	}
	return true
}

func (m *model) step() {
	i := m.pick("line", len(m.lines))
	l, event := m.lines[i], &m.events[m.pick("event", len(m.events))]
	switch rapid.SampledFrom([]string{"work", "work", "work", "wait", "wait", "end", "close", "record", "wait for event", "host", "see"}).Draw(m.t, "step") {
	case "work":
		u := m.drawUse()
		w, end := m.detector.Queue(&l.Line, l.tail.moment, Access{Site: Site{uintptr(m.pick("site", 3))}}, []Use{u})
		m.judge(u, l.tail)
		l.tail = l.tail.join(modelMoment{before: map[*Work]bool{w: true}})
		l.tail.moment, m.before[w] = end, l.tail.before
		l.pending, m.uses = append(l.pending, w), append(m.uses, modelUse{u, w})
	case "wait":
		l.tail = l.tail.join(m.lines[m.pick("other", len(m.lines))].tail)
	case "end":
		for _, w := range l.pending {
			w.End()
		}
		l.pending = nil
	case "close":
		m.detector.Close(&l.Line)
		m.lines[i], *event = new(modelLine), l.tail
	case "record":
		*event = l.tail
	case "wait for event":
		l.tail = l.tail.join(*event)
	case "host":
		u := m.drawUse()
		m.detector.Host(Site{}, []Use{u})
		m.judge(u, modelMoment{})
	case "see":
		event.moment.Observe()
		m.seen = m.seen.join(*event)
	}
}

// outcomesWithin runs random programs, and counts what became of their uses.
func outcomesWithin(t *testing.T, limits Limits) map[string]int {
	outcomes := map[string]int{}
	seeded.Check(t, func(t *rapid.T) {
		m := &model{t: t, outcomes: outcomes, before: map[*Work]map[*Work]bool{}}
		m.detector.Limits = limits
		m.detector.Report = func(first, _ Side, _ uint64) { m.reported = append(m.reported, first) }
		m.detector.Unchecked = func(Side) { m.unchecked = true }
		for i := range m.lines {
			m.lines[i] = new(modelLine)
		}
		for range 120 {
			m.step()
		}
		d := &m.detector
		d.ForgetContext(0)
		require.Zero(t, d.groups.Len()+len(d.groupOf)+d.summaries.Len()+d.ended.Len()+d.closed.Len()+d.endedRanges+int(d.endedBytes))
	})
	return outcomes
}

func TestWithinItsLimitsTheDetectorAgreesWithABruteForceModel(t *testing.T) {
	outcomes := outcomesWithin(t, Limits{Ranges: 1000, Bytes: 1 << 20, ClosedLines: 1000})
	assert.Zero(t, outcomes["unchecked"])
	assert.Greater(t, outcomes["ordered"], 1000)
	assert.Greater(t, outcomes["race"], 1000)
}

func TestBeyondALimitNoRaceIsMadeUpOrPassedInSilence(t *testing.T) {
	for name, limits := range map[string]Limits{
		"ranges":       {Ranges: 3, Bytes: 1 << 20, ClosedLines: 1000, SummaryRanges: 2},
		"bytes":        {Ranges: 1000, Bytes: 10, LeastWork: 1, ClosedLines: 1000, SummaryRanges: 100},
		"closed lines": {Ranges: 1000, Bytes: 1 << 20, ClosedLines: 1, SummaryRanges: 100},
		"all":          {Ranges: 3, Bytes: 10, SummaryRanges: 1},
	} {
		t.Run(name, func(t *testing.T) {
			outcomes := outcomesWithin(t, limits)
			for _, outcome := range []string{"unchecked", "ordered, over a limit", "race"} {
				assert.Greater(t, outcomes[outcome], 100, outcome)
			}
		})
	}
}

func TestAFullRangeSetGainsOnlyTheSmallerGap(t *testing.T) {
	var set rangeSet
	for _, r := range []Range{{50, 60}, {10, 20}, {20, 22}, {25, 30}, {45, 46}, {1, 2}, {70, 71}} {
		set = set.add(r, 2)
	}
	assert.Equal(t, rangeSet{{1, 30}, {45, 71}}, set)
	assert.False(t, set.overlaps(Range{30, 45}))
	assert.Equal(t, rangeSet{{1, 71}}, set.add(Range{30, 45}, 2))
}
