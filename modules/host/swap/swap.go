// Package swap holds the swap kind, which manages a swap file or device now and in /etc/fstab.
package swap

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

// Kind is the swap kind.
func Kind(system *tool.System) modules.Kind {
	k := kind{system}
	return modules.Define(modules.Definition[spec, step]{
		Info: modules.Info{
			Name:    "swap",
			Schema:  schemas.Of("swap"),
			Aliases: []string{"mount.swap"},
			Prune:   modules.PruneDeletes,
		},
		Check:  check,
		Plan:   k.plan,
		Apply:  k.apply,
		Export: k.export,
	})
}

type kind struct{ system *tool.System }

// allKey stands for all swap. Each area needs it, so a state that has an area and turns all off is refused.
const allKey = "swap:of any kind"

// keyOf is the key of an area. By its real path, it has an effect if it is to be turned off.
func keyOf(source string) string { return "swap:at " + source }

type spec struct {
	Path       string        `json:"path,omitempty"`
	All        bool          `json:"all,omitzero"`
	State      modules.State `json:"state,omitempty"`
	Size       string        `json:"size,omitempty"`
	Format     bool          `json:"format,omitzero"`
	Priority   *int          `json:"priority,omitzero"`
	Options    textlist.List `json:"options,omitzero"`
	Active     *bool         `json:"active,omitzero"`
	Persistent *bool         `json:"persistent,omitzero"`
}

func (s *spec) persists() bool { return !tool.IsFalse(s.Persistent) }

// isDevice reports whether the spec can only mean a device, so that no file is made in the place of a missing one.
func (s *spec) isDevice() bool { return !path.IsAbs(s.Path) || strings.HasPrefix(s.Path, "/dev/") }

func (s *spec) key() string {
	if s.All {
		return allKey
	}
	return keyOf(s.Path)
}

// step is carried out from top to bottom.
type step struct {
	// Path is the real one.
	Path string `json:"path,omitempty"`
	// Size is that of a new file, which is put in place once the old one is off.
	Size   int64         `json:"size,omitzero"`
	Format bool          `json:"format,omitzero"`
	Access fileplan.Step `json:"access"`
	Off    []string      `json:"off,omitempty"`
	// On holds the options with which it is turned on, if it is.
	On     string     `json:"on,omitempty"`
	Table  fstab.Step `json:"table"`
	Delete bool       `json:"delete,omitzero"`
}

type (
	item  = modules.Item[spec, step]
	batch = modules.Batch[spec, step]
)

func check(it *item) modules.Checked {
	s := &it.Spec
	// As barriers, swap and mounts take turns at /etc/fstab.
	c := modules.Checked{
		Object:  s.key(),
		Absent:  s.State.Absent(),
		Barrier: modules.Host,
		Affects: &modules.Extent{Complete: true},
	}
	_, _, isTag := fstab.Tag(s.Path)
	isPath := path.IsAbs(s.Path) && path.Clean(s.Path) == s.Path
	isArea := tool.OneLine(s.Path) && (isTag || isPath)
	options := fstab.SplitOptions(s.Options...)
	switch {
	case s.All && !c.Absent:
		c.Refuse("all", "`all` needs `state: absent`")
	case !s.All && s.Path == "":
		c.Refuse("", `"path" is required, or else "all: true"`)
	case !s.All && !isArea:
		c.Refuse("path", "%q is neither a plain absolute path nor a tag such as UUID=…", s.Path)
	case s.Size != "" && s.isDevice():
		c.Refuse("size", "only a swap file has a `size`; a device is used whole")
	case s.Size != "" && tool.ParseSize(s.Size) < minSize:
		c.Refuse("size", "%q is not a size of at least 1M, such as 512M or 2G", s.Size)
	case !tool.OneLine(strings.Join(options, ",")):
		c.Refuse("options", "each option must be on one line")
	case s.Priority != nil && slices.ContainsFunc(options, isPriority):
		c.Refuse("options", "give the priority either here or as `priority`")
	}
	if s.persists() {
		c.Prefers = append(c.Prefers, fileplan.Key(fstab.Path))
	}
	if !c.Absent {
		c.Needs = []string{allKey}
		c.Prefers = append(c.Prefers, fstab.DeviceKey(s.Path))
	}
	if isPath && !s.isDevice() {
		c.Claims = []string{fileplan.Key(s.Path)}
		tool.PreferPath(&c, path.Dir(s.Path))
	}
	return c
}

func isPriority(option string) bool { return strings.HasPrefix(option, "pri=") }

const minSize = 1 << 20
