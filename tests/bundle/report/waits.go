package main

import "fmt"

// The benchmarks of one launch and one wait, by kernel length.

var (
	lengths  = []string{"50us", "200us", "1ms", "2ms", "5ms", "20ms", "100ms", "1s"}
	patterns = []string{"steady", "erratic"}
)

var waitSets = []struct {
	benchmark, way, prefix string
	lengths                []string
}{
	{"Lengths", "wait", "", lengths},
	{"TwoStreams", "wait", "two streams, ", []string{"5ms", "20ms"}},
	{"SixteenStreams", "wait", "16 streams, ", []string{"5ms", "20ms"}},
	{"EventLengths", "event", "Event.Wait, ", []string{"1ms", "5ms", "20ms"}},
	{"BellsOff", "wait", "bells off, ", []string{"5ms", "20ms", "100ms"}},
}

func waitTargets() (all []target) {
	// part names some of a benchmark's waits, or is empty.
	against := func(what, benchmark, part, unit string, most float64) {
		measure := map[string]string{p50: "median", p95: "p95", cpu: "CPU"}[unit]
		all = append(all, target{
			fmt.Sprintf("%s: %s, against blocking sync", what, measure), benchmark + " wait" + part, benchmark + " block" + part, unit, most,
		})
	}
	erratic := func(what, benchmark, part string) {
		against(what, benchmark, part, p50, 1.15)
		against(what, benchmark, part, p95, 1.5)
	}
	long := func(prefix, benchmark string, lengths ...string) {
		for _, length := range lengths {
			what, name := prefix+length, benchmark+"/"+length
			against(what+" steady", name+"/steady", "", p50, 0.5)
			against(what+" steady", name+"/steady", "", cpu, 2.2)
			erratic(what+" erratic", name+"/erratic", "")
			against(what+" erratic", name+"/erratic", "", cpu, 2.2)
		}
	}

	for _, length := range []string{"200us", "1ms"} {
		against(length+" steady", "Lengths/"+length+"/steady", "", p50, 0.5)
		against(length+" erratic", "Lengths/"+length+"/erratic", "", p50, 1)
	}
	against("1ms steady", "Lengths/1ms/steady", "", cpu, 2.2)
	long("", "Lengths", "5ms", "20ms", "100ms")
	long("two streams, ", "TwoStreams", "5ms", "20ms")
	for _, pattern := range patterns {
		second := "Lengths/1s/" + pattern + " wait"
		all = append(all, target{"1s " + pattern + ": median", second, "", p50, 1e6}, target{"1s " + pattern + ": CPU", second, "", cpu, 0.5})

		what, name := "1ms and 20ms in turn, "+pattern, "Alternating/"+pattern
		erratic(what+", the short ones", name, "-1ms")
		erratic(what+", the long ones", name, "-20ms")
		against(what, name, "", cpu, 2.2)
	}
	for _, streams := range []int{1, 2, 3, 4, 16} {
		for _, kind := range [][2]string{{"wait", "streams"}, {"event", "events"}} {
			what := fmt.Sprintf("of 40 other streams, those held up by waits on %d %s", streams, kind[1])
			all = append(all, target{what, fmt.Sprint("Bystanders/", kind[0], "/", streams), "", "held", 0})
		}
	}
	return append(all, target{"5ms with four busy goroutines for each processor, against time.Sleep", "Saturated wait", "Saturated sleep", p50, 2})
}
