// Command report reads benchmark output on stdin, and prints each target with what
// was measured as Markdown tables. A figure is the median of its runs.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
)

func main() {
	plot := flag.String("plot", "", "write a picture of the waits to this SVG `file`, if they were measured")
	flag.Parse()
	r, err := parse(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(r.tables())
	if svg := r.plot(); *plot != "" && svg != "" {
		if err := os.WriteFile(*plot, []byte(svg), 0o666); err != nil {
			log.Fatal(err)
		}
	}
}
