package apt

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// stanzas reads the deb822 format. The names of fields are in lower case, and the lines of a value are trimmed.
func stanzas(text string) (all []map[string]string) {
	var fields map[string]string
	var name string
	for line := range strings.Lines(text) {
		switch trimmed := strings.TrimSpace(line); {
		case trimmed == "":
			fields = nil
		case line[0] == '#':
		case fields != nil && (line[0] == ' ' || line[0] == '\t'):
			fields[name] += "\n" + trimmed
		default:
			if fields == nil {
				fields = map[string]string{}
				all = append(all, fields)
			}
			key, value, _ := strings.Cut(trimmed, ":")
			name = strings.ToLower(key)
			fields[name] = strings.TrimSpace(value)
		}
	}
	return all
}

func sameSources(a, b string) bool {
	return slices.EqualFunc(stanzas(a), stanzas(b), func(x, y map[string]string) bool {
		return maps.EqualFunc(x, y, func(v, w string) bool { return slices.Equal(strings.Fields(v), strings.Fields(w)) })
	})
}

// sourceFiles lists the files of the sources that end in one of the suffixes.
func sourceFiles(suffixes ...string) (paths []string) {
	for _, suffix := range suffixes {
		found, _ := filepath.Glob(sourcesDir + "/*" + suffix) // the pattern is valid
		paths = append(paths, found...)
	}
	return paths
}

// usedElsewhere reports whether any source but the one in the file at except names a keyring.
func usedElsewhere(keyring, except string) (bool, error) {
	for _, path := range append(sourceFiles(".sources", ".list"), sourcesFile) {
		data, err := os.ReadFile(path)
		if err := ignoreMissing(err); err != nil || path != except && strings.Contains(string(data), keyring) {
			return true, err
		}
	}
	return false, nil
}
