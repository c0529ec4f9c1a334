package main

import "math"

// AsGraph may differ from CUPTI by the greater of these.
const exactShare, exactNanoseconds = 0.03, 200

var exactSubjects = []struct {
	name   string
	judged bool
}{
	{"spin2us", true}, {"spin10us", true}, {"spin100us", true}, {"copy4MiBCold", true}, {"copy16MiBCold", true}, {"copy256MiBCold", true},
	{"copy4MiB", false}, {"copy16MiB", false},
}

func (r results) exactTable(p *page) {
	p.table("Kernel", "AsGraph", "CUPTI", "Between events", "do_bench", "do_bench_cudagraph", "AsGraph is off by", "At most", "")
	for _, subject := range exactSubjects {
		by := func(way string) float64 { return r.median("Exact/"+subject.name+"/"+way, perOp) }
		cells := []string{subject.name}
		for _, way := range []string{"graph", "cupti", "events", "do_bench", "do_bench_cudagraph"} {
			cells = append(cells, format(by(way), perOp))
		}
		off, most := math.Abs(by("graph")-by("cupti")), shown
		if subject.judged {
			most = max(exactShare*by("cupti"), exactNanoseconds)
		}
		limit, verdict := judge(off, most, perOp)
		p.row(off, append(cells, format(off, perOp), limit, verdict)...)
	}
}
