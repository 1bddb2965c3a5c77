package report

import (
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/schema/source"
)

// The format has a resource's error as one text, "FILE:LINE:COLUMN: ID: MESSAGE", and a report that
// comes from a host or from the history has no more. Only this file takes that text apart.

var lineAndColumn = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^:\d+:\d+: `) })

// errorAfterFile gives the rest of an error that is placed in the resource's own file, from the colon before its line.
func (r Resource) errorAfterFile() (rest string, ok bool) {
	file, _ := r.Place()
	rest, ok = strings.CutPrefix(r.Error, file)
	return rest, ok && file != "" && lineAndColumn().MatchString(rest)
}

// MoveFiles names the files of a report's resources from another folder.
func (d *Document) MoveFiles(base string) {
	for i := range d.Resources {
		r := &d.Resources[i]
		file, _ := r.Place()
		if file == "" {
			continue
		}
		moved := filepath.Join(base, file)
		if rest, ok := r.errorAfterFile(); ok {
			r.Error = moved + rest
		}
		r.Source = moved + r.Source[len(file):]
	}
}

// DropPlaces takes out the positions in a file that nobody has written.
func (d *Document) DropPlaces() {
	for i, problem := range d.Problems {
		d.Problems[i] = source.Problem{Message: problem.Message}
	}
	for i := range d.Resources {
		r := &d.Resources[i]
		if rest, ok := r.errorAfterFile(); ok {
			r.Error = lineAndColumn().ReplaceAllString(rest, "")
		}
		r.Source = ""
	}
}

// ownError is the error without what its resource's heading says already.
func (r Resource) ownError() string {
	place, message, ok := strings.Cut(r.Error, ": "+r.ID+": ")
	if !ok {
		return strings.TrimPrefix(r.Error, r.ID+": ")
	}
	if strings.HasPrefix(place, r.Source+":") || place == r.Source {
		return message
	}
	return place + ": " + message
}
