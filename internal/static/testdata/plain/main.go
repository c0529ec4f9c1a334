// Command plain does not import cuevent.
package main

func main() {}
