package lxd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
)

// A snapshot's name is INSTANCE/NAME.
var snapshots = &class{kind: "lxd.snapshot", noun: "snapshot", space: "lxd-snapshot:", barred: " ?&+*"}

// stampLayout ends the name of a timestamped snapshot. It is in UTC, so names sort by age.
const stampLayout = "20060102-150405.000"

type snapshotSpec struct {
	inside
	Name   string           `json:"name,omitempty"`
	State  modules.State    `json:"state,omitempty"`
	Every  modules.Duration `json:"every,omitzero"`
	Keep   int              `json:"keep,omitzero"`
	Prefix string           `json:"prefix,omitempty"`
}

type snapshotStep struct {
	Take   bool     `json:"take,omitzero"`
	Delete []string `json:"delete,omitempty"`
}

func snapshotKind() kind[snapshotSpec, snapshotStep] {
	return kind[snapshotSpec, snapshotStep]{
		name: snapshots.kind, actions: []string{"restart"},
		check: checkSnapshot, plan: planSnapshot, apply: applySnapshot, export: exportSnapshots,
	}
}

func snapshotsPath(instance string) string { return instances.path(instance) + "/snapshots" }

func snapshotPath(instance, name string) string {
	return snapshotsPath(instance) + "/" + url.PathEscape(name)
}

// prefix starts the names of the resource's own timestamped snapshots.
func (s *snapshotSpec) prefix(at site) string {
	if s.Prefix != "" {
		return s.Prefix + "-"
	}
	return "trueup-" + strings.Trim(regexp.MustCompile(`[^\w.-]+`).ReplaceAllString(at.ID, "_"), "_") + "-"
}

// shown is the snapshot's name, or the pattern of them.
func (s *snapshotSpec) shown(at site) string { return cmp.Or(s.Name, s.prefix(at)+"*") }

func checkSnapshot(at site, spec *snapshotSpec) modules.Checked {
	c := modules.Checked{Object: at.key(snapshots, spec.Instance+"/"+spec.shown(at)), Absent: spec.State.Absent()}
	// What a snapshot holds depends on all that is done in the instance before it, and none of that may overlap it.
	spec.check(at, &c, true)
	snapshots.checkName(&c, "name", spec.Name+spec.Prefix)
	if spec.Name != "" {
		snapshots.checkStored(&c, "name", spec.Name, "")
	} else {
		snapshots.checkStored(&c, "prefix", spec.prefix(at), stampLayout)
	}
	if spec.Name == "" && spec.Every == 0 && !at.Waits("every") && !c.Absent {
		c.NeedsTrigger = "a snapshot must say when it is taken: give it a `name`, `every` or a `watch`"
	}
	return c
}

func planSnapshot(ctx context.Context, at site, spec *snapshotSpec, step *snapshotStep) (plan modules.Plan, err error) {
	instance, err := spec.locate(ctx, at, spec.State.Absent())
	if instance == nil {
		return plan, err
	}
	if instance.Elsewhere {
		return instance.awaited(), nil
	}
	var all map[string]*object
	if !instance.New {
		if all, err = at.list(ctx, snapshotsPath(spec.Instance)); err != nil {
			return plan, err
		}
	}
	own, newest := spec.own(at, all)
	keep := cmp.Or(spec.Keep, len(own)+1)
	switch triggered := len(at.Triggers) > 0; {
	case spec.State.Absent():
		keep, plan.Action = 0, modules.Delete
	case spec.Name != "" && triggered && own != nil:
		plan.Notice = "the snapshot exists, and is never overwritten; leave `name` out for a new one at each trigger"
	case spec.Name != "":
		step.Take = own == nil
	default:
		step.Take = triggered || spec.Every > 0 && time.Since(newest) >= time.Duration(spec.Every)
	}
	if step.Take {
		keep, plan.Action = keep-1, modules.Create
		if plan.Changes = []modules.Change{modules.Added("name", spec.Name)}; spec.Name == "" {
			plan.Changes = []modules.Change{modules.Added("prefix", spec.prefix(at))}
			plan.Reason = "its name is the prefix and the time at which it is taken"
		}
		plan.Effects = []modules.Effect{{Key: at.key(snapshots, spec.Instance+"/"+spec.shown(at))}}
	}
	if !spec.State.Absent() && (spec.Name != "" || !step.Take) {
		plan.Outputs = modules.Outputs{"name": modules.JSON(spec.Name)}
		if own != nil {
			plan.Outputs["name"] = modules.JSON(own[len(own)-1])
		}
	}
	step.Delete = own[:max(len(own)-keep, 0)]
	for _, name := range step.Delete {
		plan.Changes = append(plan.Changes, modules.Removed("snapshots."+name, "present"))
		plan.Effects = append(plan.Effects, effect(at.key(snapshots, spec.Instance+"/"+name), nil))
	}
	for i := range plan.Changes {
		plan.Changes[i].WriteOnly = step.Take && spec.Name == "" // the next may be due by the time this one is read back
	}
	if plan.Action = cmp.Or(plan.Action, modules.Update); plan.Changes == nil {
		plan.Action = modules.None
	}
	return plan, nil
}

// own picks the resource's snapshots, oldest first, and gives the time of the newest timestamped one that is not in the future.
func (s *snapshotSpec) own(at site, all map[string]*object) (names []string, newest time.Time) {
	if s.Name != "" {
		if all[s.Name] != nil {
			names = []string{s.Name}
		}
		return names, newest
	}
	prefix := s.prefix(at)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		stamp, prefixed := strings.CutPrefix(name, prefix)
		if taken, err := time.Parse(stampLayout, stamp); prefixed && err == nil {
			if names = append(names, name); time.Until(taken) < time.Minute {
				newest = taken
			}
		}
	}
	return names, newest
}

// applySnapshot removes the old ones only once the new one has been taken.
func applySnapshot(ctx context.Context, at site, spec *snapshotSpec, step *snapshotStep) (modules.Outputs, error) {
	if step.Take {
		// The zero time keeps the instance's snapshots.expiry from removing what is declared.
		request := api.InstanceSnapshotsPost{Name: cmp.Or(spec.Name, spec.prefix(at)+time.Now().UTC().Format(stampLayout)), ExpiresAt: &time.Time{}}
		if err := at.do(ctx, http.MethodPost, snapshotsPath(spec.Instance), request); err != nil {
			return nil, fmt.Errorf("cannot take a snapshot of %s: %w", spec.Instance, err)
		}
	}
	for _, name := range step.Delete {
		if err := at.do(ctx, http.MethodDelete, snapshotPath(spec.Instance, name), nil); err != nil {
			return nil, fmt.Errorf("cannot delete the snapshot %s/%s: %w", spec.Instance, name, err)
		}
	}
	return nil, nil
}

func exportSnapshots(ctx context.Context, at site, names []string) ([]modules.Exported, error) {
	var out []modules.Exported
	pick := newPicker(names)
	err := at.each(ctx, instances, func(at site, instance string, _ *object) error {
		whole := pick.wants(at, instance)
		if !whole && !slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, instance+"/") }) {
			return nil
		}
		all, err := at.list(ctx, snapshotsPath(instance))
		for _, name := range slices.Sorted(maps.Keys(all)) {
			if pick.wants(at, instance+"/"+name) || whole {
				exported := at.exported(snapshots, instance+"/"+name)
				exported.Spec = modules.JSON(snapshotSpec{inside: inside{at.where(), instance}, Name: name})
				out = append(out, exported)
			}
		}
		return err
	})
	return out, cmp.Or(err, pick.missing("instance or snapshot"))
}
