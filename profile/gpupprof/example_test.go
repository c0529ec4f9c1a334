package gpupprof_test

import (
	"bytes"
	"fmt"
	"log"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpupprof"
)

// A program passes its Recorder's Records and a file. This one reads the
// profile back, as "go tool pprof" would.
func ExampleWrite() {
	records := []profile.Record{
		{Name: "matmul", Stream: "compute", Duration: 850 * time.Microsecond},
		{Name: "matmul", Stream: "compute", Duration: 650 * time.Microsecond},
		{Name: "upload", Stream: "copy", Duration: 120 * time.Microsecond},
	}
	var file bytes.Buffer
	if err := gpupprof.Write(&file, records, gpupprof.ByStack()); err != nil {
		log.Fatal(err)
	}

	p, err := pprof.Parse(&file)
	if err != nil {
		log.Fatal(err)
	}
	gpu, err := p.SampleIndexByName("gpu")
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range p.Sample {
		fmt.Println(s.Location[0].Line[0].Function.Name, s.Label["stream"], time.Duration(s.Value[gpu]))
	}
	// Output:
	// matmul [compute] 1.5ms
	// upload [copy] 120µs
}
