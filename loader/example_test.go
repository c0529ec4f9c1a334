package loader_test

import (
	"errors"
	"fmt"

	"github.com/cuevent/cuevent/loader"
)

// List what was tried when there is no usable driver.
func ExampleFind() {
	lib, err := loader.Find()
	var failure *loader.Error
	if errors.As(err, &failure) {
		for _, a := range failure.Attempts {
			fmt.Printf("%s: %s\n", a.Path, a.Reason)
		}
		return
	}
	fmt.Println("using", lib.Path())
}

func ExampleOpen() {
	_, err := loader.Open("no-such-library")
	fmt.Println(errors.Is(err, loader.ErrUnavailable))
	// Output: true
}
