// Package mount holds the mount kind, which manages a file system now and in /etc/fstab.
package mount

import (
	_ "embed"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/fstab"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Kind is the mount kind. A prune only names a mount, since it holds data that programs would go on writing beneath it.
func Kind(system *tool.System) modules.Kind {
	k := kind{system}
	return modules.Define(modules.Definition[spec, step]{
		Info: modules.Info{
			Name:    "mount",
			Schema:  schemas.Of("mount"),
			Aliases: []string{"mount.mounted"},
			Prune:   modules.PruneNames,
		},
		Check:   check,
		Plan:    k.plan,
		Apply:   k.apply,
		Foresee: foresee,
		Export:  k.export,
	})
}

type kind struct{ system *tool.System }

// keyOf is the key of what is mounted at a path. It is no place in a tree, since a mount may lie below one that is absent.
// It has an effect if something is to be mounted there, which holds the entry, or if it is to be unmounted.
func keyOf(point string) string { return "mount:at " + point }

type spec struct {
	Path       string        `json:"path"`
	State      modules.State `json:"state,omitempty"`
	Source     string        `json:"source,omitempty"`
	Type       string        `json:"type,omitempty"`
	Options    textlist.List `json:"options,omitzero"`
	Dump       *int          `json:"dump,omitzero"`
	Pass       *int          `json:"pass,omitzero"`
	Mounted    *bool         `json:"mounted,omitzero"`
	Persistent *bool         `json:"persistent,omitzero"`
	Live       *bool         `json:"live,omitzero"`
}

func (s *spec) persists() bool { return !tool.IsFalse(s.Persistent) }
func (s *spec) isLive() bool   { return !tool.IsFalse(s.Live) }
func (s *spec) unmounts() bool { return s.isLive() && (s.State.Absent() || tool.IsFalse(s.Mounted)) }
func (s *spec) mounts() bool   { return s.isLive() && !s.unmounts() }

// step is carried out from top to bottom.
type step struct {
	// Point is the real path of the mount point.
	Point string `json:"point"`
	// Unmounts counts the mounts to take off it.
	Unmounts int           `json:"unmounts,omitzero"`
	NewPoint fileplan.Step `json:"new_point"`
	Mount    *fstab.Entry  `json:"mount,omitzero"`
	// Fallback is mounted again if Mount fails in its place.
	Fallback *fstab.Entry `json:"fallback,omitzero"`
	Remount  *fstab.Entry `json:"remount,omitzero"`
	Table    fstab.Step   `json:"table"`
	// Reaches is set if what is below the mount point changes, or whether it can be written.
	Reaches bool `json:"reaches,omitzero"`
}

// showsPassword reports whether a program would be given one that an entry of the table holds.
func (s *step) showsPassword() bool {
	return slices.ContainsFunc([]*fstab.Entry{s.Mount, s.Fallback, s.Remount}, func(e *fstab.Entry) bool { return e != nil && hasPassword(*e) })
}

type (
	item  = modules.Item[spec, step]
	batch = modules.Batch[spec, step]
)

var typePattern = tool.Pattern(`^\w[\w.,+-]*$`)

func check(it *item) modules.Checked {
	s := &it.Spec
	c := modules.Checked{
		Object:  keyOf(s.Path),
		Absent:  s.State.Absent(),
		Barrier: modules.Host,
		Affects: &modules.Extent{Keys: []string{fileplan.Key(s.Path)}, Complete: true},
	}
	switch {
	case s.Path == "/" && (c.Absent || s.unmounts()):
		c.Refuse("path", "the root file system can be neither unmounted nor removed")
	case s.Type == "swap":
		c.Refuse("type", "swap has no mount point; use the kind `swap`")
	case s.Type != "" && !typePattern().MatchString(s.Type):
		c.Refuse("type", "%q is not the type of a file system, such as ext4", s.Type)
	case !tool.OneLine(s.Source):
		c.Refuse("source", "the source must be one line")
	case !s.isLive() && !s.persists():
		c.Refuse("live", "with `live: false` and `persistent: false` there is nothing to manage")
	case !s.isLive() && s.Mounted != nil:
		c.Refuse("mounted", "`mounted` cannot go with `live: false`")
	case c.Absent && tool.IsTrue(s.Mounted):
		c.Refuse("mounted", "`mounted: true` cannot go with `state: absent`")
	}
	checkOptions(&c, fstab.SplitOptions(s.Options...))
	addEdges(&c, s)
	return c
}

func checkOptions(c *modules.Checked, options []string) {
	// Of these the last does not win: that depends on the versions of mount and the kernel.
	atimes := slices.DeleteFunc([]string{"noatime", "relatime", "strictatime"}, func(flag string) bool { return !slices.Contains(options, flag) })
	if len(atimes) > 1 {
		c.Refuse("options", "%s contradict each other; keep one", strings.Join(atimes, " and "))
	}
	for _, option := range options {
		switch {
		case isPassword(option):
			c.Refuse("options", "every user could read a password here; put it in a file, and name that with credentials= or secretfile=")
		case !tool.OneLine(option) || strings.Count(option, `"`)%2 != 0:
			c.Refuse("options", "each option must be on one line, with its quotes closed")
		case slices.Contains([]string{"remount", "move"}, option):
			c.Refuse("options", "%s is an action, not an option; a change of options remounts by itself", option)
		}
	}
}

// helperPackages names the packages that bring the program which mounts a type.
func helperPackages(fsType string) []string {
	switch familyOf(fsType) {
	case "nfs":
		return []string{"nfs-common", "nfs-utils"}
	case "cifs":
		return []string{"cifs-utils"}
	}
	return nil
}

// addEdges puts a mount after what it is made from and the mounts above it, and before the files below it.
func addEdges(c *modules.Checked, s *spec) {
	if s.persists() {
		c.Prefers = append(c.Prefers, fileplan.Key(fstab.Path))
	}
	if s.unmounts() && !c.Absent {
		return
	}
	for dir := path.Dir(s.Path); dir != "/"; dir = path.Dir(dir) {
		c.Prefers = append(c.Prefers, keyOf(dir))
	}
	if !s.mounts() || s.Path == "/" {
		return
	}
	c.Provides = []string{fileplan.Key(s.Path)}
	tool.PreferPath(c, path.Dir(s.Path))
	mayBeDevice := isTag(s.Source) || isLocalPath(s.Source, s.Type)
	if mayBeDevice && s.Source != "/" {
		c.Prefers = append(c.Prefers, fstab.DeviceKey(s.Source))
	}
	if isLocalPath(s.Source, s.Type) {
		tool.PreferPath(c, path.Clean(s.Source))
	}
	for _, name := range helperPackages(s.Type) {
		c.Prefers = append(c.Prefers, "package:"+name)
	}
	for _, option := range fstab.SplitOptions(s.Options...) {
		_, value, _ := strings.Cut(option, "=")
		if path.IsAbs(value) && !strings.HasPrefix(option, "subvol=") {
			tool.PreferPath(c, path.Clean(value))
		}
	}
}
