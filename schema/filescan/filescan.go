// Package filescan finds the files that a state may read or run, on any branch and on any host.
//
// It reads the state files as text and evaluates nothing, so that no `when` hides a part of them.
// That is what a bundle must hold, and what a purge must spare.
package filescan

import (
	"maps"
	"slices"

	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/source"
)

// Result is what a state may take from beside itself on any host, whatever its facts and variables. Paths are absolute.
type Result struct {
	// Top are the state files that were named, in order, and Files everything that some branch reads.
	Top, Files []string
	// Secrets are the files of secrets, and the keys of connections.
	Secrets []string
	// Without gives, for folders among Files, patterns of the names that their kinds keep from travelling.
	Without map[string][]string
	// Withheld are all such patterns, also of a folder that could not be told.
	Withheld []string
	// Doubts are the places that name a file which could not be found or told.
	Doubts []string
}

// Scan goes through every branch of a state that has been loaded.
func Scan(doc *schema.Document, catalog schema.Catalog) (*Result, *source.Problems) {
	s := newScanner(doc, catalog)
	s.scanAll()
	// What a resource makes is made on the host.
	maps.DeleteFunc(s.found, func(path string, _ bool) bool { return s.made[path] })
	var top []string
	for _, f := range doc.Top {
		top = append(top, f.Path())
	}
	slices.Sort(s.withheld)
	return &Result{
		Top:      top,
		Files:    append(lists.SortedKeys(s.found), top...),
		Secrets:  lists.SortedKeys(s.secrets),
		Without:  s.without,
		Withheld: slices.Compact(s.withheld),
		Doubts:   lists.SortedKeys(s.doubts),
	}, &s.problems
}

// Use is a file on this host that the state reads or runs.
type Use struct {
	Path string
	// Certain is set if the state cannot do without it, and not for one that it only may mean, such as an argument of a command.
	Certain bool
}

// Uses lists the files of this host that a state reads or runs on any branch.
func Uses(doc *schema.Document, catalog schema.Catalog) []Use {
	s := newScanner(doc, catalog)
	s.onHost = true
	s.scanAll()
	var uses []Use
	for _, path := range lists.SortedKeys(s.found) {
		uses = append(uses, Use{Path: path, Certain: s.found[path]})
	}
	for _, secret := range doc.Secrets() {
		uses = append(uses, commandUses(secret.Command, secret.Dir, "")...)
	}
	return uses
}
