package diversion

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// listPath is dpkg's list, with three lines for each diversion. A plan leaves the new list as an effect on this file.
const listPath = "/var/lib/dpkg/diversions"

// local stands for the package of a diversion that spares none. The list spells it ":".
const local = "LOCAL"

// Diversion says that the file of each package but one goes to another path.
type Diversion struct{ Path, To, Package string }

// List is all of a host's diversions.
type List []Diversion

// Read gives the diversions as pending work would leave them. A host without dpkg has none.
func Read(ctx context.Context, view *tool.View) (List, error) {
	text, err := view.KnownText(ctx, listPath)
	if text == "" || err != nil {
		return nil, err
	}
	var list List
	for lines := range slices.Chunk(strings.Split(strings.TrimSuffix(text, "\n"), "\n"), 3) {
		if len(lines) < 3 {
			return nil, fmt.Errorf("%s is damaged: its last entry is cut short", listPath)
		}
		if lines[2] == ":" {
			lines[2] = local
		}
		list = append(list, Diversion{Path: lines[0], To: lines[1], Package: lines[2]})
	}
	return list, nil
}

// of gives the diversion of a path, which is zero if it has none.
func (l List) of(path string) Diversion {
	i := slices.IndexFunc(l, func(d Diversion) bool { return d.Path == path })
	if i < 0 {
		return Diversion{}
	}
	return l[i]
}

// Destination gives the path at which dpkg puts a file of a package.
func (l List) Destination(path, packageName string) string {
	d := l.of(path)
	if d.Path == "" || d.Package == packageName {
		return path
	}
	return d.To
}

func (l List) without(path string) List {
	return slices.DeleteFunc(slices.Clone(l), func(d Diversion) bool { return d.Path == path })
}

func (l List) text() string {
	var text strings.Builder
	for _, d := range l {
		if d.Package == local {
			d.Package = ":"
		}
		fmt.Fprintf(&text, "%s\n%s\n%s\n", d.Path, d.To, d.Package)
	}
	return text.String()
}

// command has dpkg-divert do an action, "--add" or "--remove".
func (d Diversion) command(action string, rename bool) []string {
	argv := []string{"dpkg-divert", "--local"}
	if d.Package != local {
		argv = []string{"dpkg-divert", "--package", d.Package}
	}
	if rename {
		return append(argv, "--rename", "--divert", d.To, action, d.Path)
	}
	return append(argv, "--no-rename", "--divert", d.To, action, d.Path)
}
