// Command apicheck fails if a module has an incompatible change that the changelog does not list.
//
//	apicheck CHANGELOG.md OLD_FOLDER NEW_FOLDER
//
// A change is listed if its name stands in backquotes, as `driver.Stream.Wait`, under the
// heading "### Upgrading" of the section "## Unreleased". A package's name is its import path.
//
// It is a module of its own, to keep apidiff out of every user's module graph.
package main

import (
	"fmt"
	"log"
	"os"
	"strings"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: apicheck CHANGELOG.md OLD_FOLDER NEW_FOLDER")
	}
	changelog, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	changes, err := incompatibleChanges(os.Args[2], os.Args[3])
	if err != nil {
		log.Fatal(err)
	}
	unlisted := 0
	for _, c := range changes {
		verdict := "listed"
		if !isListed(string(changelog), c.name) {
			verdict = "NOT LISTED"
			unlisted++
		}
		fmt.Printf("%s: `%s`: %s\n", verdict, c.name, c.what)
	}
	if unlisted > 0 {
		log.Fatalf(`Undo each change that is not listed, or give its name in backquotes and its upgrade step in %s, under "%s" in "%s".`,
			os.Args[1], upgrading, unreleased)
	}
}

const unreleased, upgrading = "## Unreleased", "### Upgrading"

// isListed reports whether the upgrade steps of the coming release mention name.
func isListed(changelog, name string) bool {
	var section, subsection string
	for line := range strings.Lines(changelog) {
		line = strings.TrimSpace(line)
		switch {
		case strings.HasPrefix(line, "## "):
			section, subsection = line, ""
		case strings.HasPrefix(line, "### "):
			subsection = line
		case section == unreleased && subsection == upgrading && strings.Contains(line, "`"+name+"`"):
			return true
		}
	}
	return false
}
