// Package gem holds the gem kind, which manages Ruby's packages.
package gem

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/library"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Kind is the gem kind.
func Kind(system *tool.System) modules.Kind {
	return library.Kind(system, library.Manager{
		Name:      "gem",
		Schema:    schemas.Of("gem"),
		Packages:  []string{"ruby", "ruby-dev", "rubygems"},
		Separator: ":",
		Check:     check,
		Folders:   folders,
		Read:      read,
		Plan:      plan,
		Reason:    tool.Pattern(`(?m)^ERROR: +(?:While executing gem.*\n\s*)?(.+)`),
	})
}

var (
	namePattern   = tool.Pattern(`^\w[\w.-]*$`)
	systemPattern = tool.Pattern(`(?m)^ *- INSTALLATION DIRECTORY: (/.*)$`)
	userPattern   = tool.Pattern(`(?m)^ *- USER INSTALLATION DIRECTORY: (/.*)$`)
	pathsPattern  = tool.Pattern(`(?m)^ *- GEM PATHS:\n((?: *- /.*\n)*)`)
	// stubPattern matches the comment from which RubyGems itself lists a gem, without running its specification.
	stubPattern = tool.Pattern(`(?m)^# stub: (\S+) (\S+) `)
)

func check(r library.Request) error {
	if !namePattern().MatchString(r.Name) || strings.HasSuffix(r.Name, ".gem") {
		return fmt.Errorf("%q is not the name of a gem; files take a `command`", r.Name)
	}
	if r.Versions != "" && parseClauses(r.Versions) == nil {
		return fmt.Errorf("%q does not give versions, as 13.2.1, ~> 6.4 and >= 6, < 7 do", r.Versions)
	}
	return nil
}

func folders(s *library.Spec) []string {
	if s.User != "" {
		home := library.UsualHome(s.User)
		return []string{home + "/.gem", home + "/.local/share/gem"}
	}
	return []string{"/var/lib/gems", "/usr/local/share/gems", "/usr/local/bin"}
}

// sites asks gem for the folder into which it installs for the resource, and for the others that it loads from.
func sites(ctx context.Context, d *library.Draft) (own string, foreign []string, err error) {
	account, err := d.Accounts.User(ctx, cmp.Or(d.Spec.User, d.System.Superuser))
	if err != nil {
		return "", nil, err
	}
	asker := d.Spec.User
	if account == nil {
		// A user who is still to be made has only the system's gems.
		asker = ""
	}
	text, err := d.Ask(ctx, asker, "environment")
	if err != nil {
		return "", nil, err
	}
	system := systemPattern().FindStringSubmatch(text)
	user := userPattern().FindStringSubmatch(text)
	paths := pathsPattern().FindStringSubmatch(text)
	if system == nil || user == nil || paths == nil {
		return "", nil, modules.Fail("", "`gem environment` does not say where gems are")
	}
	switch {
	case d.Spec.User == "":
		own = system[1]
	case account != nil:
		own = user[1]
	}
	for line := range strings.Lines(paths[1]) {
		site := strings.TrimPrefix(strings.TrimSpace(line), "- ")
		if site != own && site != user[1] {
			foreign = append(foreign, site)
		}
	}
	return own, foreign, nil
}

func read(ctx context.Context, d *library.Draft) (library.Installed, error) {
	own, foreign, err := sites(ctx, d)
	if err != nil {
		return nil, err
	}
	installed := library.Installed{}
	for _, site := range append([]string{own}, foreign...) {
		if site == "" {
			continue
		}
		// The default gems are a part of Ruby.
		err := cmp.Or(
			readSpecifications(ctx, d, site+"/specifications", site != own, installed),
			readSpecifications(ctx, d, site+"/specifications/default", true, installed),
		)
		if err != nil {
			return nil, err
		}
	}
	for _, copies := range installed {
		slices.SortStableFunc(copies, func(a, b library.Copy) int { return compare(b.Version, a.Version) })
	}
	return installed, nil
}

func readSpecifications(ctx context.Context, d *library.Draft, folder string, isForeign bool, into library.Installed) error {
	files, err := d.Names(folder)
	for _, file := range files {
		mayBeWanted := d.Wanted == nil || slices.ContainsFunc(d.Wanted, func(r library.Request) bool { return strings.HasPrefix(file, r.Name+"-") })
		if path.Ext(file) != ".gemspec" || !mayBeWanted {
			continue
		}
		text, err := d.Text(ctx, folder+"/"+file)
		if err != nil {
			return err
		}
		stub := stubPattern().FindStringSubmatch(text)
		if stub != nil {
			into[stub[1]] = append(into[stub[1]], library.Copy{Version: stub[2], Path: folder, IsForeign: isForeign})
		}
	}
	return err
}

func plan(_ context.Context, d *library.Draft) error {
	place := "--no-user-install"
	if d.Spec.User != "" {
		place = "--user-install"
	}
	for _, r := range d.Wanted {
		matching := slices.DeleteFunc(slices.Clone(d.Copies(r.Name)), func(found library.Copy) bool { return !isMet(r.Versions, found.Version) })
		switch {
		case d.Spec.State.Absent():
			if err := planRemoval(d, r.Name, matching, place); err != nil {
				return err
			}
		case len(matching) == 0:
			d.Install(r.Name, "", r.Versions)
			d.Run(installArguments(d.Spec, r, place)...)
		}
	}
	return nil
}

func installArguments(s *library.Spec, r library.Request, place string) []string {
	// Without --remote a file in the current folder would be taken first, and without --conservative each dependency is upgraded.
	arguments := []string{"install", r.Name, place, "--remote", "--conservative", "--no-document"}
	if r.Versions != "" {
		arguments = append(arguments, "--version", r.Versions)
	}
	if s.Registry != "" {
		arguments = append(arguments, "--clear-sources", "--source", s.Registry)
	}
	return arguments
}

func planRemoval(d *library.Draft, name string, doomed []library.Copy, place string) error {
	var versions []string
	for _, found := range doomed {
		switch {
		case found.IsForeign && d.Spec.User != "":
			// What the whole system has is not among a user's own gems.
		case found.IsForeign:
			return library.NotRemovable("gem", name, found)
		default:
			versions = append(versions, found.Version)
			d.Run("uninstall", name, place, "--version", found.Version, "--all", "--executables", "--abort-on-dependent")
		}
	}
	if versions != nil {
		d.Uninstall(name, strings.Join(versions, ", "))
	}
	return nil
}
