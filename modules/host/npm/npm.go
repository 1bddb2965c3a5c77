// Package npm holds the npm kind, which manages Node.js packages.
package npm

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/library"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Kind is the npm kind.
func Kind(system *tool.System) modules.Kind {
	return library.Kind(system, library.Manager{
		Name:      "npm",
		Schema:    schemas.Of("npm"),
		Packages:  []string{"npm", "nodejs"},
		Manifests: []string{"package.json", "package-lock.json"},
		Separator: "@",
		Check:     check,
		Folders:   folders,
		Read:      read,
		Plan:      plan,
		Settings:  settings,
		Reason:    errorPattern,
	})
}

const (
	// systemPrefix is always named to npm, so that a plan need not start it to learn where packages go.
	systemPrefix = "/usr/local"
	// distributionsPackages is where npm's default prefix leads on systems other than Debian.
	distributionsPackages = "/usr/lib/node_modules"
)

var (
	namePattern = tool.Pattern(`^(@[\w~][\w.~-]*/)?[A-Za-z0-9~][\w.~-]*$`)
	// errorPattern matches a line of an error that says more than its code.
	errorPattern = tool.Pattern(`(?m)^npm (?:ERR!|error) +(\S+ \S+ .*)$`)
)

func check(r library.Request) error {
	if !namePattern().MatchString(r.Name) {
		return fmt.Errorf("%q is not the name of a package; folders, files and URLs take a `command`", r.Name)
	}
	if _, err := semver.NewConstraint(r.Versions); err != nil && r.Versions != "" {
		return fmt.Errorf("%q does not give versions, as 5.4.2, 5 and ^5.4 do; a plan cannot judge a tag", r.Versions)
	}
	return nil
}

func folders(s *library.Spec) []string {
	if s.Path != "" {
		return []string{s.Path + "/node_modules"}
	}
	prefix := systemPrefix
	if s.User != "" {
		prefix = library.UsualHome(s.User) + "/.local"
	}
	return []string{prefix + "/lib/node_modules", prefix + "/bin"}
}

func settings(s *library.Spec) []string {
	all := []string{"npm_config_audit=false", "npm_config_fund=false", "npm_config_update_notifier=false"}
	if s.IgnoreScripts {
		all = append(all, "npm_config_ignore_scripts=true")
	}
	if s.Registry != "" {
		all = append(all, "npm_config_registry="+s.Registry)
	}
	return all
}

// globalPrefix is the folder above the lib and the bin of global packages.
func globalPrefix(d *library.Draft) string {
	if d.Home != "" {
		return d.Home + "/.local"
	}
	return systemPrefix
}

func read(ctx context.Context, d *library.Draft) (library.Installed, error) {
	sites := []string{globalPrefix(d) + "/lib/node_modules"}
	switch {
	case d.Spec.Path != "":
		sites = []string{d.Spec.Path + "/node_modules"}
	case d.Spec.User == "":
		sites = append(sites, distributionsPackages)
	}
	installed := library.Installed{}
	for i, site := range sites {
		names, err := namesToRead(d, site)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			var manifest struct {
				Version string `json:"version"`
			}
			exists, err := d.ReadJSON(ctx, path.Join(site, name, "package.json"), &manifest)
			if err != nil {
				return nil, err
			}
			if exists {
				found := library.Copy{Version: cmp.Or(manifest.Version, "0.0.0"), Path: path.Join(site, name), IsForeign: i > 0}
				installed[name] = append(installed[name], found)
			}
		}
	}
	return installed, nil
}

// namesToRead gives the packages that the resource names, or else all that a folder holds.
func namesToRead(d *library.Draft, site string) ([]string, error) {
	var names []string
	for _, r := range d.Wanted {
		names = append(names, r.Name)
	}
	if names != nil {
		return names, nil
	}
	entries, err := d.Names(site)
	for _, entry := range entries {
		if !strings.HasPrefix(entry, "@") {
			names = append(names, entry)
			continue
		}
		scoped, err := d.Names(site + "/" + entry)
		if err != nil {
			return nil, err
		}
		for _, name := range scoped {
			names = append(names, entry+"/"+name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(path.Base(name), ".") }), err
}

// isMet reports whether a version will do. Any does for what is no range, such as a project's link to a repository.
func isMet(r library.Request, have string) bool {
	versions, err := semver.NewConstraint(r.Versions)
	if have == "" || err != nil {
		return have != ""
	}
	version, err := semver.NewVersion(have)
	isMatch := err == nil && versions.Check(version)
	return isMatch || have == r.Versions
}

func plan(ctx context.Context, d *library.Draft) error {
	options := []string{"--global", "--prefix", globalPrefix(d)}
	if d.Spec.Path != "" {
		// Without the prefix npm would look for a project in the folders above.
		options = []string{"--prefix", d.Spec.Path, "--omit=dev"}
	}
	if d.Spec.Dev {
		options = append(options, "--include=dev")
	}
	switch {
	case d.Wanted == nil:
		return planProject(ctx, d, options)
	case d.Spec.State.Absent():
		return planRemovals(ctx, d, options)
	}
	arguments := append([]string{"install"}, options...)
	if d.Spec.Path != "" {
		// A later install would remove a package that the project does not list, or lists only for development.
		arguments = append(arguments, "--save-prod")
	}
	for _, r := range d.Wanted {
		have := d.VersionOf(r.Name)
		if !isMet(r, have) {
			d.Install(r.Name, have, r.Versions)
			arguments = append(arguments, strings.TrimSuffix(r.Name+"@"+r.Versions, "@"))
		}
	}
	d.Run(arguments...)
	return nil
}

// project is a package.json.
type project struct {
	Dependencies map[string]string `json:"dependencies"`
	Dev          map[string]string `json:"devDependencies"`
	Optional     map[string]string `json:"optionalDependencies"`
}

// readManifest finds none for global packages.
func readManifest(ctx context.Context, d *library.Draft) (p project, exists bool, err error) {
	if d.Spec.Path != "" {
		exists, err = d.ReadJSON(ctx, d.Spec.Path+"/package.json", &p)
	}
	return p, exists, err
}

func planRemovals(ctx context.Context, d *library.Draft, options []string) error {
	manifest, isProject, err := readManifest(ctx, d)
	if err != nil {
		return err
	}
	arguments := append([]string{"uninstall"}, options...)
	for _, r := range d.Wanted {
		// npm keeps what is there because another package needs it.
		isListed := cmp.Or(manifest.Dependencies[r.Name], manifest.Dev[r.Name], manifest.Optional[r.Name]) != ""
		if isProject && !isListed {
			continue
		}
		copies := slices.DeleteFunc(slices.Clone(d.Copies(r.Name)), func(found library.Copy) bool { return !isMet(r, found.Version) })
		for _, found := range copies {
			if found.IsForeign {
				return library.NotRemovable("npm", r.Name, found)
			}
			d.Uninstall(r.Name, found.Version)
			arguments = append(arguments, r.Name)
		}
	}
	d.Run(arguments...)
	return nil
}

// planProject compares what is installed with package.json, and with each version of the lock file that fits that.
func planProject(ctx context.Context, d *library.Draft, options []string) error {
	manifest, exists, err := readManifest(ctx, d)
	if err != nil || !exists {
		return cmp.Or(err, d.LacksManifest())
	}
	wanted := map[string]string{}
	if d.Spec.Dev {
		maps.Copy(wanted, manifest.Dev)
	}
	maps.Copy(wanted, manifest.Dependencies)
	locked, err := readLock(ctx, d)
	if err != nil {
		return err
	}
	for name, version := range locked {
		if isMet(library.Request{Name: name, Versions: wanted[name]}, version) {
			wanted[name] = version
		}
	}
	for _, name := range lists.SortedKeys(wanted) {
		have := d.VersionOf(name)
		_, isOptional := manifest.Optional[name]
		if !isOptional && !isMet(library.Request{Name: name, Versions: wanted[name]}, have) {
			d.Install(name, have, wanted[name])
		}
	}
	d.Run(append([]string{"install"}, options...)...)
	return nil
}

// readLock gives the versions of the packages that npm is sure to put at the top of node_modules.
func readLock(ctx context.Context, d *library.Draft) (map[string]string, error) {
	var lock struct {
		Packages map[string]struct {
			Version     string `json:"version"`
			Dev         bool   `json:"dev"`
			Optional    bool   `json:"optional"`
			DevOptional bool   `json:"devOptional"`
			Peer        bool   `json:"peer"`
		} `json:"packages"`
	}
	_, err := d.ReadJSON(ctx, d.Spec.Path+"/package-lock.json", &lock)
	versions := map[string]string{}
	for place, entry := range lock.Packages {
		name, isInstalled := strings.CutPrefix(place, "node_modules/")
		isOmitted := entry.Dev && !d.Spec.Dev
		mayBeLeftOut := isOmitted || entry.Optional || entry.DevOptional || entry.Peer
		if isInstalled && namePattern().MatchString(name) && !mayBeLeftOut {
			versions[name] = entry.Version
		}
	}
	return versions, err
}
