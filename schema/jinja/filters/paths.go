package filters

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"

	"github.com/trueup-dev/trueup/schema/python"
)

var errLooksAtController = errors.New("it is not supported, since it would look at the controlling machine; exists() and glob() look at the host")

// pathFilters work on the text of a path, which unlike Go's own functions they never clean.
func pathFilters() table {
	return table{
		"basename":  simple(func(v any) any { return baseName(python.Text(v)) }),
		"dirname":   simple(func(v any) any { return dirName(python.Text(v)) }),
		"splitext":  simple(splitExtension),
		"path_join": simple(joinPaths),
		"normpath":  simple(func(v any) any { return filepath.Clean(python.Text(v)) }),
		"relpath": func(v any, args *python.Args) any {
			return python.Must(filepath.Rel(python.Text(args.Need("start")), python.Text(v)))
		},
		"realpath":   refused(errLooksAtController),
		"expanduser": refused(errLooksAtController),
		"fileglob":   refused(errLooksAtController),
	}
}

func baseName(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

func dirName(path string) string {
	dir := strings.TrimSuffix(path, baseName(path))
	return cmp.Or(strings.TrimRight(dir, "/"), dir)
}

// splitExtension takes the dots with which a name starts for a part of it.
func splitExtension(v any) any {
	path := python.Text(v)
	extension := filepath.Ext(strings.TrimLeft(baseName(path), "."))
	return python.Tuple{strings.TrimSuffix(path, extension), extension}
}

// joinPaths starts again at an absolute one.
func joinPaths(v any) any {
	parts, isList := python.Sequence(v)
	if !isList {
		return python.Text(v)
	}
	var joined strings.Builder
	for _, part := range parts {
		switch {
		case strings.HasPrefix(python.Text(part), "/"):
			joined.Reset()
		case joined.Len() > 0 && !strings.HasSuffix(joined.String(), "/"):
			joined.WriteByte('/')
		}
		joined.WriteString(python.Text(part))
		python.CheckBytes(float64(joined.Len()))
	}
	return joined.String()
}
