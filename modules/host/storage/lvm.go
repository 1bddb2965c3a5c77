package storage

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// quietLVM keeps LVM from putting a warning about inherited descriptors in front of its reason for a failure.
const quietLVM = "LVM_SUPPRESS_FD_WARNINGS=1"

// group is a volume group as LVM reports it. Sizes are in bytes.
type group struct {
	Name    string   `json:"vg_name"`
	Extent  int64    `json:"vg_extent_size,string"`
	Size    int64    `json:"vg_size,string"`
	Free    int64    `json:"vg_free,string"`
	Members []member `json:"members"`
	// Volumes are by name.
	Volumes map[string]volume `json:"volumes"`
}

// member is a physical volume. Size is what its extents take up, from Start on.
type member struct {
	Path       string `json:"pv_name"`
	Size       int64  `json:"pv_size,string"`
	Start      int64  `json:"pe_start,string"`
	DeviceSize int64  `json:"dev_size,string"`
}

type volume struct {
	Name string `json:"lv_name"`
	Size int64  `json:"lv_size,string"`
	// Attributes are the ten letters that lvs shows.
	Attributes string `json:"lv_attr"`
	Pool       string `json:"pool_lv"`
	Origin     string `json:"origin"`
}

func (v volume) has(place int, letter byte) bool {
	return place < len(v.Attributes) && v.Attributes[place] == letter
}

func (v volume) isPool() bool     { return v.has(0, 't') }
func (v volume) isThin() bool     { return v.has(0, 'V') }
func (v volume) isOpen() bool     { return v.has(5, 'o') }
func (v volume) isInactive() bool { return v.has(4, '-') }

// needsActivation leaves out a pool, which its volumes activate, and one that is marked to be skipped.
func (v volume) needsActivation() bool { return v.isInactive() && !v.isPool() && !v.has(9, 'k') }

// inventory is all that LVM has, for one call of a kind. It is safe for concurrent use.
type inventory struct {
	pending *modules.Pending
	// live gives the groups by name. The physical volumes that are in none are under "".
	live func() (map[string]*group, error)
}

func openInventory(ctx context.Context, view *tool.View) *inventory {
	return &inventory{
		pending: view.Pending,
		live:    sync.OnceValues(func() (map[string]*group, error) { return readGroups(ctx, view.System) }),
	}
}

func readGroups(ctx context.Context, system *tool.System) (map[string]*group, error) {
	if !system.Privileged {
		return nil, modules.NeedsRoot("", "only root can read LVM's volumes")
	}
	out, err := system.RunExplained(ctx, "lvm", proc.Command{Env: []string{quietLVM}, Argv: []string{
		"lvm", "fullreport", "--reportformat", "json", "--units", "b", "--nosuffix",
		"--configreport", "vg", "-o", "vg_name,vg_extent_size,vg_size,vg_free",
		"--configreport", "pv", "-o", "pv_name,pv_size,pe_start,dev_size",
		"--configreport", "lv", "-o", "lv_name,lv_size,lv_attr,pool_lv,origin",
	}})
	if tool.IsMissing(err) {
		missing := modules.Lacks("", "package:lvm2", "the program lvm")
		missing.Advise("declare the package lvm2")
		return nil, missing
	}
	if err != nil {
		return nil, err
	}
	var document struct {
		Report []struct {
			Groups  []group  `json:"vg"`
			Members []member `json:"pv"`
			Volumes []volume `json:"lv"`
		} `json:"report"`
	}
	if err := json.Unmarshal([]byte(out), &document); err != nil {
		return nil, fmt.Errorf("cannot read LVM's report: %w", err)
	}
	groups := map[string]*group{}
	for _, report := range document.Report {
		g := &group{}
		if len(report.Groups) > 0 {
			g = &report.Groups[0]
		}
		if g.Name != "" && groups[g.Name] != nil {
			return nil, fmt.Errorf("two volume groups are named %s; give one another name with vgrename", g.Name)
		}
		g.Members = report.Members
		g.Volumes = map[string]volume{}
		for _, v := range report.Volumes {
			g.Volumes[v.Name] = v
		}
		groups[g.Name] = g
	}
	return groups, nil
}

func groupKey(name string) string { return "volume_group:" + name }

// layoutKey has an effect that holds a group with its volumes, which either kind may leave.
func layoutKey(name string) string { return "lvm:" + name }

func (g *group) effect() modules.Effect {
	return modules.Effect{Key: layoutKey(g.Name), Value: modules.JSON(g)}
}

// group gives a copy of a group as pending work leaves it, or nil.
func (i *inventory) group(name string) (*group, error) {
	after, isPending, err := pendingValue[group](i.pending, layoutKey(name))
	if isPending {
		return after, err
	}
	groups, err := i.live()
	if groups[name] == nil {
		return nil, err
	}
	g := *groups[name]
	g.Members = slices.Clone(g.Members)
	g.Volumes = maps.Clone(g.Volumes)
	return &g, nil
}

// addSpace counts the whole extents in some more bytes.
func (g *group) addSpace(bytes int64) {
	usable := bytes / g.Extent * g.Extent
	g.Size += usable
	g.Free += usable
}

// bytesArgument is a size as LVM's programs take it.
func bytesArgument(bytes int64) string { return fmt.Sprint(bytes, "b") }
