// Command small imports cuevent, and calls none of it.
package main

import _ "github.com/cuevent/cuevent/loader"

func main() {}
