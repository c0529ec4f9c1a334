package sim_test

import (
	"errors"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/internal/testutil/simload"
)

func TestTheSearchForRacesKeepsNoMoreAsATestGoesOn(t *testing.T) {
	for _, load := range simload.All {
		t.Run(load.Name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const rounds = 4000
				round := load.Start(fixture.Sim(t))
				var heap [2]int64
				for i := range heap {
					for range rounds {
						round()
						time.Sleep(time.Microsecond)
					}
					heap[i] = fixture.LiveHeap()
				}
				assert.Less(t, heap[1]-heap[0], int64(16*rounds), "bytes kept by %d more rounds", rounds)
				runtime.KeepAlive(round)
			})
		})
	}
}

// overLimit has ways to pass each limit with work that is ordered before whatever comes next on a.
var overLimit = map[string]func(*scene){
	"ranges": func(s *scene) {
		for i := range uint64(1 << 10) {
			var uses []sim.Use
			for j := range uint64(65) {
				uses = append(uses, sim.WritesAt(1+i<<8+2*j, 1))
			}
			s.ok(s.Sim.Work(s.a, 0, uses...))
		}
	},
	"bytes": func(s *scene) {
		x, readers := make([]byte, 16<<20), make([]*driver.Stream, 65)
		for i := range readers {
			readers[i] = s.Stream()
			s.ok(errors.Join(s.Sim.Work(readers[i], 0, sim.Reads(x)), s.a.WaitStream(readers[i])))
		}
	},
	"closed streams that each read what all before them wrote": func(s *scene) {
		x := make([]byte, 600)
		for i := range x {
			on, err := s.Context.NewStream()
			s.ok(errors.Join(err, on.WaitStream(s.a), s.Sim.Work(on, 0, sim.Reads(x[:i]), sim.Writes(&x[i])), s.a.WaitStream(on), on.Close()))
		}
	},
	"closed streams": func(s *scene) {
		x := make([]byte, 300)
		for i := range x {
			on, err := s.Context.NewStream()
			s.ok(errors.Join(err, s.Sim.Work(on, 0, sim.Writes(&x[i])), s.a.WaitStream(on), on.Close()))
		}
	},
}

func TestBeyondALimitOnlyAUseThatMayRaceIsReportedAsUnchecked(t *testing.T) {
	for name, fill := range overLimit {
		t.Run(name, func(t *testing.T) {
			var line string
			got := problems(t, func(s *scene) {
				first, err := s.Context.NewStream()
				s.ok(errors.Join(err, s.Sim.Work(first, 0, sim.Writes(s.x[:4]), sim.Reads(s.x[4:8])), s.a.WaitStream(first), first.Close()))
				fill(s)
				s.use(s.b, sim.Reads(s.x[4:8]), sim.Writes(s.x[8:]))
				s.use(s.a, sim.Reads(s.x[:4]))
				line = nextLine()
				s.Sim.Host(sim.Reads(s.x[:4]))
				s.ok(s.a.Synchronize())
				s.Sim.Host(sim.Writes(s.x[:4]))
			})
			require.Len(t, got, 1)
			assert.Regexp(t, `^sim: unchecked: the host reads bytes at `+line+`.* 65536 ranges, 1024 MiB or 256 closed streams`, got[0])
		})
	}
}

func TestTheHostMayWaitForManyClosedStreamsOneByOne(t *testing.T) {
	assert.Empty(t, problems(t, func(s *scene) {
		x, fences := make([]byte, 300), make([]*event.Fence, 300)
		for i := range x {
			on, err := s.Context.NewStream()
			s.ok(errors.Join(err, s.Sim.Work(on, 0, sim.Writes(&x[i]))))
			fences[i] = s.Fence(on)
			s.ok(on.Close())
		}
		for _, f := range fences {
			s.ok(f.Synchronize())
		}
		s.Sim.Host(sim.Reads(x))
	}))
}

func TestTheWorkOfAClosedStreamCanStillRace(t *testing.T) {
	got := problems(t, func(s *scene) {
		x := make([]byte, 257)
		for i := range x {
			on, err := s.Context.NewStream(driver.Name(fmt.Sprint(i)))
			s.ok(errors.Join(err, s.Sim.Work(on, 0, sim.Writes(&x[i])), on.Close()))
		}
		s.Sim.Host(sim.Reads(&x[1]))
	})
	require.Len(t, got, 1)
	assert.Contains(t, got[0], `that stream "1" writes`)
}
