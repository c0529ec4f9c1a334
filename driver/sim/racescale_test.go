package sim_test

import (
	"errors"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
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

func TestWorkThatNobodyWaitsForIsForgottenOldestFirst(t *testing.T) {
	for name, fill := range map[string]func(*scene){
		"uses": func(s *scene) {
			x := make([]byte, 1<<16)
			for i := range x {
				s.ok(s.Sim.Work(s.a, 0, sim.Writes(&x[i])))
			}
		},
		"bytes": func(s *scene) {
			x := make([]byte, 65<<20)
			for i := range 65 {
				s.ok(s.Sim.Work(s.a, 0, sim.Writes(x[i<<20:][:1<<20])))
			}
		},
	} {
		got := problems(t, func(s *scene) {
			s.ok(s.Sim.Work(s.a, 0, sim.Writes(s.x[:2])))
			fill(s)
			s.ok(s.Sim.Work(s.a, 0, sim.Writes(s.x[2:])))
			s.Sim.Host(sim.Reads(s.x))
		})
		if assert.Len(t, got, 1, name) {
			assert.Contains(t, got[0], "reads 14 bytes", name)
		}
	}
}

func TestTheWorkOfAClosedStreamCanStillRace(t *testing.T) {
	got := problems(t, func(s *scene) {
		x := make([]byte, 257)
		for i := range x {
			on, err := s.Context.NewStream(driver.Name(fmt.Sprint(i)))
			s.ok(errors.Join(err, s.Sim.Work(on, 0, sim.Writes(&x[i])), on.Close()))
		}
		s.Sim.Host(sim.Reads(x[:2]))
	})
	if assert.Len(t, got, 1, "only the last 256 are kept") {
		assert.Contains(t, got[0], `that stream "1" writes`)
	}
}
