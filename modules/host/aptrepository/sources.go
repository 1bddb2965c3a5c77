package aptrepository

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/packages/apt"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

func sameSources(a, b string) bool {
	return slices.EqualFunc(apt.Stanzas(a), apt.Stanzas(b), func(x, y map[string]string) bool {
		return maps.EqualFunc(x, y, func(v, w string) bool { return slices.Equal(strings.Fields(v), strings.Fields(w)) })
	})
}

// sourceFiles lists the files of the sources that end in one of the suffixes.
func sourceFiles(suffixes ...string) (paths []string) {
	for _, suffix := range suffixes {
		found, _ := filepath.Glob(apt.SourcesDir + "/*" + suffix) // the pattern is valid
		paths = append(paths, found...)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !tool.IsFile(path) })
}

// usedElsewhere reports whether any source but the one in the file at except names a keyring.
func usedElsewhere(keyring, except string) (bool, error) {
	for _, path := range append(sourceFiles(".sources", ".list"), apt.SourcesFile) {
		data, err := tool.ReadFile(path)
		if err := apt.IgnoreMissing(err); err != nil || path != except && strings.Contains(string(data), keyring) {
			return true, err
		}
	}
	return false, nil
}

// source is one suite of one repository, with the options that all mentions of it must agree on.
type source struct {
	file, uri, suite  string
	signedBy, trusted string
}

// parseSources reads a file in either of apt's formats.
func parseSources(file, text string) (all []source) {
	if strings.HasSuffix(file, ".sources") {
		for _, fields := range apt.Stanzas(text) {
			if slices.Contains([]string{"no", "false"}, strings.ToLower(fields["enabled"])) {
				continue
			}
			for uri := range strings.FieldsSeq(fields["uris"]) {
				for suite := range strings.FieldsSeq(fields["suites"]) {
					all = append(all, source{file, uri, suite, fields["signed-by"], fields["trusted"]})
				}
			}
		}
		return all
	}
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		options := map[string]string{}
		if kind, rest, ok := strings.Cut(line, "["); ok && len(strings.Fields(kind)) == 1 {
			listed, rest, _ := strings.Cut(rest, "]")
			for option := range strings.FieldsSeq(listed) {
				name, value, _ := strings.Cut(option, "=")
				options[name] = value
			}
			line = kind + " " + rest
		}
		if words := strings.Fields(line); len(words) > 2 {
			all = append(all, source{file, words[1], words[2], options["signed-by"], options["trusted"]})
		}
	}
	return all
}

// readSources gives the machine's sources by file, as pending work would leave them.
func readSources(ctx context.Context, env modules.Env) (map[string][]source, error) {
	byFile := map[string][]source{}
	_, err := fileplan.New(env).Draft(&fileplan.Step{}, func(d *fileplan.Draft) error {
		read := func(path string) error {
			text, err := tool.Settings(ctx, d, path)
			if byFile[path] = parseSources(path, text); errors.Is(err, fs.ErrPermission) {
				return nil
			}
			return err
		}
		dir, err := d.Locate("name", apt.SourcesDir, true, true)
		if err != nil {
			return err
		}
		return errors.Join(read(apt.SourcesFile), d.Children(dir, func(name string, _ *hostfs.Place) error {
			if ext := filepath.Ext(name); ext != ".list" && ext != ".sources" {
				return nil
			}
			return read(apt.SourcesDir + "/" + name)
		}))
	})
	return byFile, err
}

// location is what apt knows a repository by: its address without the scheme, the credentials and a closing slash.
func location(uri string) string {
	u, err := url.Parse(uri)
	if err != nil {
		return uri
	}
	return u.Host + strings.TrimSuffix(u.Path, "/")
}

// conflictWith names an option over which apt would refuse to read any source at all. The mention that it reads first sets it.
func (s source) conflictWith(others []source) string {
	for _, other := range others {
		first, second := s, other
		if s.file > other.file {
			first, second = other, s
		}
		switch {
		case s.file == other.file || s.suite != other.suite || location(s.uri) != location(other.uri):
		case first.signedBy != "" && first.signedBy != second.signedBy:
			return "key"
		case first.trusted != "" && first.trusted != second.trusted:
			return "`trusted`"
		}
	}
	return ""
}

// failsIn reports whether the messages of a refresh say that the source could not be used. Other warnings may name it too.
func (s source) failsIn(messages string) bool {
	where := location(s.uri)
	spellings := []string{where + " " + s.suite + " ", where + "/dists/" + s.suite + "/"}
	if strings.HasSuffix(s.suite, "/") {
		spellings[1] = where + "/" + strings.TrimPrefix(s.suite, "/")
	}
	for line := range strings.Lines(messages) {
		if apt.IsFailure(line) && slices.ContainsFunc(spellings, func(spelling string) bool { return strings.Contains(line, spelling) }) {
			return true
		}
	}
	return false
}
