package pip

import (
	"context"
	"path"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/library"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// environment is the packages that one interpreter sees, by canonical name.
type environment struct {
	exists   bool
	packages map[string]library.Copy
	markers  markerValues
}

// interpreter is a Python of the system's.
type interpreter struct {
	// prefix is such as /usr, and name such as python3.11.
	prefix, name string
}

var interpreterPattern = tool.Pattern(`^python3\.\d+t?$`)

// findInterpreter tells the version of a Python by the name of its program, so that it need not be started.
func findInterpreter(view *tool.View, python string) (interpreter, error) {
	place, err := view.Find("python", python)
	if err != nil {
		return interpreter{}, err
	}
	if place.Node == nil {
		return interpreter{}, modules.Lacks("python", fileplan.Key(python), "the interpreter "+python)
	}
	program := strings.TrimPrefix(place.Path, view.System.Root)
	if !interpreterPattern().MatchString(path.Base(program)) {
		return interpreter{}, modules.Fail("python", "%s does not lead to a program with a name such as python3.11; name that", python)
	}
	return interpreter{prefix: path.Dir(path.Dir(program)), name: path.Base(program)}, nil
}

// sites lists the folders of packages in the order of their search: those of pip, and then those of the distribution.
func (i interpreter) sites() (own, foreign []string) {
	if i.prefix != "/usr" {
		return sitesBelow(i.prefix, i.name), nil
	}
	own = append(sitesBelow("/usr/local", i.name), "/usr/local/lib/"+i.name+"/dist-packages")
	return own, append(sitesBelow("/usr", i.name), "/usr/lib/python3/dist-packages")
}

func sitesBelow(prefix, name string) []string {
	return []string{path.Join(prefix, "lib64", name, "site-packages"), path.Join(prefix, "lib", name, "site-packages")}
}

// has reports whether the standard library has a file.
func (i interpreter) has(view *tool.View, file string) (bool, error) {
	exists, err := view.Exists(path.Join(i.prefix, "lib", i.name, file))
	if exists || err != nil {
		return exists, err
	}
	return view.Exists(path.Join(i.prefix, "lib64", i.name, file))
}

func readEnvironment(ctx context.Context, view *tool.View, s *spec) (*environment, error) {
	e := &environment{packages: map[string]library.Copy{}, markers: valuesFor("")}
	if s.Virtualenv != "" {
		err := e.readVirtual(ctx, view, s.Virtualenv)
		if e.exists || err != nil {
			return e, err
		}
	}
	python, err := findInterpreter(view, s.python())
	if tool.IsMissing(err) {
		return e, nil
	}
	if err != nil {
		return nil, err
	}
	e.markers = valuesFor(strings.TrimSuffix(strings.TrimPrefix(python.name, "python"), "t"))
	own, foreign := python.sites()
	if s.Virtualenv != "" {
		return e, nil
	}
	e.exists = true
	if s.User == "" {
		return e, e.readSites(ctx, view, own, foreign)
	}
	home, err := library.Home(ctx, view, s.User)
	if tool.IsMissing(err) && s.State.Absent() {
		return e, nil
	}
	if err != nil {
		return nil, err
	}
	return e, e.readSites(ctx, view, sitesBelow(home+"/.local", python.name), append(own, foreign...))
}

var (
	sharesPattern = tool.Pattern(`(?mi)^include-system-site-packages\s*=\s*true`)
	homePattern   = tool.Pattern(`(?m)^home\s*=\s*(/.*?)\s*$`)
	seriesInCfg   = tool.Pattern(`(?m)^version(?:_info)?\s*=\s*(\d+\.\d+)(\.\d+)?`)
)

func (e *environment) readVirtual(ctx context.Context, view *tool.View, folder string) error {
	config, err := view.KnownText(ctx, folder+"/pyvenv.cfg")
	if config == "" || err != nil {
		return err
	}
	e.exists = true
	series := seriesInCfg().FindStringSubmatch(config)
	home := homePattern().FindStringSubmatch(config)
	if series == nil || home == nil {
		return modules.Fail("virtualenv", "%s/pyvenv.cfg does not say which Python the environment is for", folder)
	}
	e.markers = valuesFor(series[1] + series[2])
	base := interpreter{prefix: path.Dir(home[1]), name: "python" + series[1]}
	var shared []string
	if sharesPattern().MatchString(config) {
		own, foreign := base.sites()
		shared = append(own, foreign...)
	}
	return e.readSites(ctx, view, sitesBelow(folder, base.name), shared)
}

func (e *environment) readSites(ctx context.Context, view *tool.View, own, foreign []string) error {
	for i, site := range append(own, foreign...) {
		entries, err := view.Names(site)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			name, found, err := readMetadata(ctx, view, site+"/"+entry)
			if err != nil {
				return err
			}
			found.IsForeign = i >= len(own)
			if _, isShadowed := e.packages[name]; name != "" && !isShadowed {
				e.packages[name] = found
			}
		}
	}
	return nil
}

var (
	metadataPattern = tool.Pattern(`^([A-Za-z0-9][^-]*)(?:-([^-]+).*)?\.(?:dist|egg)-info$`)
	versionField    = tool.Pattern(`(?m)^Version: *(\S+)`)
)

// readMetadata describes the package that an entry of a site stands for. The name is empty for any other entry.
func readMetadata(ctx context.Context, view *tool.View, entry string) (name string, found library.Copy, err error) {
	parts := metadataPattern().FindStringSubmatch(path.Base(entry))
	if parts == nil {
		return "", found, nil
	}
	found = library.Copy{Version: parts[2], Path: entry}
	if found.Version == "" {
		var text string
		text, err = view.Text(ctx, entry+"/PKG-INFO")
		found.Version = strings.TrimSpace(strings.TrimPrefix(versionField().FindString(text), "Version:"))
	}
	return canonicalName(parts[1]), found, err
}
