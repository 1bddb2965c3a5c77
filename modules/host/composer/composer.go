// Package composer holds the composer kind, which manages the packages of a PHP project.
package composer

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/library"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Kind is the composer kind.
func Kind(system *tool.System) modules.Kind {
	return library.Kind(system, library.Manager{
		Name:      "composer",
		Schema:    schemas.Of("composer"),
		Packages:  []string{"composer"},
		Manifests: []string{"composer.json", "composer.lock", "auth.json"},
		Separator: ":",
		Check:     check,
		Folders:   func(s *library.Spec) []string { return []string{s.Path + "/vendor"} },
		Read:      read,
		Plan:      plan,
		// Root runs it only in a project of root's own, and it would otherwise leave that project's plugins out.
		Settings: func(*library.Spec) []string { return []string{"COMPOSER_ALLOW_SUPERUSER=1", "COMPOSER_NO_AUDIT=1"} },
		Reason:   tool.Pattern(`(?m)^(?: +Problem 1\n +- |In \S+ line \d+:\s+)(.*\S)`),
	})
}

var namePattern = tool.Pattern(`^[a-z0-9][a-z0-9_.-]*/[a-z0-9][a-z0-9_.-]*$`)

func check(r library.Request) error {
	if !namePattern().MatchString(r.Name) {
		return fmt.Errorf("%q is not the name of a package, as monolog/monolog is", r.Name)
	}
	return nil
}

// mapping is one of a file that PHP has written, in which an empty one may be a list.
type mapping[T any] map[string]T

// UnmarshalJSON reads either form.
func (m *mapping[T]) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() == '[' {
		return nil
	}
	return json.Unmarshal(data, (*map[string]T)(m))
}

// manifest is composer.json.
type manifest struct {
	Require    mapping[string] `json:"require"`
	RequireDev mapping[string] `json:"require-dev"`
	Config     mapping[any]    `json:"config"`
}

// listing is composer.lock, or the record of what is installed.
type listing struct {
	Packages []entry `json:"packages"`
	Dev      []entry `json:"packages-dev"`
}

type entry struct {
	Name    string          `json:"name"`
	Version string          `json:"version"`
	Source  mapping[any]    `json:"source"`
	Dist    mapping[any]    `json:"dist"`
	Provide mapping[string] `json:"provide"`
	Replace mapping[string] `json:"replace"`
	// InstallPath is relative to the record. A package that only names others has none.
	InstallPath string `json:"install-path"`
}

// shownVersion has the commit of a branch, which moves under one name.
func (e entry) shownVersion() string {
	commit, _ := cmp.Or(e.Source["reference"], e.Dist["reference"]).(string)
	isBranch := strings.HasPrefix(e.Version, "dev-") || strings.HasSuffix(e.Version, "-dev")
	if !isBranch || commit == "" {
		return e.Version
	}
	return fmt.Sprintf("%s %.12s", e.Version, commit)
}

func readManifest(ctx context.Context, d *library.Draft) (m manifest, exists bool, err error) {
	exists, err = d.ReadJSON(ctx, d.Spec.Path+"/composer.json", &m)
	return m, exists, err
}

// read leaves out a package whose folder is gone. One that another provides or replaces counts as a foreign copy.
func read(ctx context.Context, d *library.Draft) (library.Installed, error) {
	if d.Spec.Path == "" {
		return nil, nil
	}
	m, _, err := readManifest(ctx, d)
	if err != nil {
		return nil, err
	}
	vendor, _ := m.Config["vendor-dir"].(string)
	if !path.IsAbs(vendor) {
		vendor = path.Join(d.Spec.Path, cmp.Or(vendor, "vendor"))
	}
	var record listing
	if _, err := d.ReadJSON(ctx, vendor+"/composer/installed.json", &record); err != nil {
		return nil, err
	}
	installed := library.Installed{}
	for _, e := range record.Packages {
		folder := path.Join(vendor, "composer", e.InstallPath)
		if path.IsAbs(e.InstallPath) {
			folder = e.InstallPath
		}
		exists, err := d.Exists(folder)
		if err != nil {
			return nil, err
		}
		if !exists {
			continue
		}
		name := strings.ToLower(e.Name)
		installed[name] = slices.Insert(installed[name], 0, library.Copy{Version: e.shownVersion(), Path: folder})
		for _, other := range slices.Concat(lists.SortedKeys(e.Provide), lists.SortedKeys(e.Replace)) {
			installed[other] = append(installed[other], library.Copy{Version: e.Version, Path: folder, IsForeign: true})
		}
	}
	return installed, nil
}

func plan(ctx context.Context, d *library.Draft) error {
	m, exists, err := readManifest(ctx, d)
	switch {
	case err != nil:
		return err
	case d.Wanted == nil && !exists:
		return d.LacksManifest()
	case d.Wanted == nil:
		d.Run(arguments(d.Spec, "install", "--no-dev")...)
		return planProject(ctx, d, m)
	case d.Spec.State.Absent():
		planRemovals(d, m)
	default:
		planRequirements(d, m)
	}
	return nil
}

// arguments gives those of a command. noDev is its option that leaves out the packages for development.
func arguments(s *library.Spec, command, noDev string) []string {
	all := []string{command, "--no-interaction", "--no-progress", "--no-ansi", "--optimize-autoloader"}
	if !s.Dev {
		all = append(all, noDev)
	}
	if s.IgnoreScripts {
		all = append(all, "--no-scripts", "--no-plugins")
	}
	return all
}

// planRequirements compares versions as composer.json spells them. It is for composer to see that the lock file fits.
func planRequirements(d *library.Draft, m manifest) {
	all := arguments(d.Spec, "require", "--update-no-dev")
	for _, r := range d.Wanted {
		declared := m.Require[r.Name]
		wanted := cmp.Or(r.Versions, declared)
		switch {
		case declared == "" || declared != wanted:
			d.Install(r.Name, declared, wanted)
		case d.VersionOf(r.Name) == "":
			d.Install(r.Name, "", wanted)
		default:
			continue
		}
		all = append(all, strings.TrimSuffix(r.Name+":"+wanted, ":"))
	}
	d.Run(all...)
}

func planRemovals(d *library.Draft, m manifest) {
	for _, r := range d.Wanted {
		declared := m.Require[r.Name]
		if declared != "" {
			d.Uninstall(r.Name, declared)
			d.Run(append(arguments(d.Spec, "remove", "--update-no-dev"), r.Name)...)
		}
	}
}

// planProject compares what is installed with the lock file, or without one with the names that the project requires.
func planProject(ctx context.Context, d *library.Draft, m manifest) error {
	var lock listing
	isLocked, err := d.ReadJSON(ctx, d.Spec.Path+"/composer.lock", &lock)
	if err != nil {
		return err
	}
	if !isLocked {
		planUnlocked(d, m)
		return nil
	}
	locked := map[string]bool{}
	for i, e := range slices.Concat(lock.Packages, lock.Dev) {
		name := strings.ToLower(e.Name)
		locked[name] = true
		have := d.VersionOf(name)
		_, isPending := d.Pending.Get(d.KeyOf(name))
		isWanted := i < len(lock.Packages) || d.Spec.Dev
		if isWanted && !isPending && have != e.shownVersion() {
			d.Install(name, have, e.shownVersion())
		}
	}
	for _, name := range lists.SortedKeys(d.Live) {
		found := d.Live[name][0]
		if !locked[name] && !found.IsForeign {
			d.Uninstall(name, found.Version)
			d.Plan.Action = modules.Update
		}
	}
	return nil
}

func planUnlocked(d *library.Draft, m manifest) {
	required := map[string]string{}
	if d.Spec.Dev {
		maps.Copy(required, m.RequireDev)
	}
	maps.Copy(required, m.Require)
	for _, name := range lists.SortedKeys(required) {
		// One without a vendor, such as php, is a part of the platform.
		if strings.Contains(name, "/") && d.VersionOf(strings.ToLower(name)) == "" {
			d.Install(name, "", required[name])
		}
	}
}
