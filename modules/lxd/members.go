package lxd

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// In a cluster, each member holds some keys of a pool or a network for itself. This file plans and writes those.

// splitPerMember separates the keys that members hold for themselves from those of the whole cluster.
func splitPerMember(class *project.Class, config map[string]string) (own, common project.Keys) {
	own = project.Keys{}
	common = project.Keys{}
	for key, value := range config {
		if slices.Contains(class.PerMember, key) {
			own[key] = value
		} else {
			common[key] = value
		}
	}
	return own, common
}

// planCreateOnMembers takes from a new object the keys that each member must be given first. It leaves out the
// members that a run cut short has told.
func (d *objectDraft) planCreateOnMembers(ctx context.Context) error {
	if d.kind.class.PerMember == nil || d.want.Type == "ovn" {
		return nil
	}
	members, err := d.client.Members(ctx)
	if members == nil {
		return err
	}
	own, common := splitPerMember(d.kind.class, d.want.Config)
	d.want.Config = common
	d.step.PerMember = map[string]project.Keys{}
	for name := range members {
		told := d.live != nil && slices.Contains(d.live.Locations, name)
		if !told {
			d.step.PerMember[name] = own
		}
	}
	return nil
}

// planUpdateOnMembers compares the declared keys that members hold for themselves, and gives the rest of the settings.
func (d *objectDraft) planUpdateOnMembers(ctx context.Context) (project.Settings, error) {
	settings := d.spec.Settings
	own, common := splitPerMember(d.kind.class, settings.Config)
	if len(own) == 0 {
		return settings, nil
	}
	members, err := d.client.Members(ctx)
	if members == nil {
		return settings, err
	}
	settings.Config = common
	d.step.PerMember = map[string]project.Keys{}
	for _, member := range slices.Sorted(maps.Keys(members)) {
		if err := d.planUpdateOnMember(ctx, member, own); err != nil {
			return settings, err
		}
	}
	return settings, nil
}

func (d *objectDraft) planUpdateOnMember(ctx context.Context, member string, own project.Keys) error {
	live := &project.Object{}
	if _, err := d.client.Get(ctx, project.OnMember(d.kind.class.Path(d.spec.Name), member), live); err != nil {
		return fmt.Errorf("on %s: %w", member, err)
	}
	settings := project.Settings{Config: own}
	want := settings.ApplyTo(d.kind.class, live)
	if want.Config["source"] != live.Config["source"] {
		return modules.Fail("config.source", "the source of %s on %s is %s, and that cannot change", d.spec.Name, member, live.Config["source"])
	}
	for _, change := range project.Diff(live, want) {
		change.Path += " on " + member
		d.show(change)
		d.step.PerMember[member] = own
	}
	return nil
}

func (k objectKind) createOnMembers(ctx context.Context, client project.Client, o *project.Object, perMember map[string]project.Keys) error {
	for _, member := range slices.Sorted(maps.Keys(perMember)) {
		pending := project.Object{Name: o.Name, Driver: o.Driver, Type: o.Type, Config: perMember[member]}
		if err := client.Do(ctx, http.MethodPost, project.OnMember(k.class.Collection, member), pending); err != nil {
			return fmt.Errorf("on %s: %w", member, err)
		}
	}
	return nil
}

func (k objectKind) updateOnMembers(ctx context.Context, client project.Client, name string, perMember map[string]project.Keys) error {
	for _, member := range slices.Sorted(maps.Keys(perMember)) {
		settings := project.Settings{Config: perMember[member]}
		err := client.Update(ctx, project.OnMember(k.class.Path(name), member), func(now *project.Object) error {
			now.Config, _ = splitPerMember(k.class, settings.ApplyTo(k.class, now).Config) // a member takes only its own
			return nil
		})
		if err != nil {
			return fmt.Errorf("on %s: %w", member, err)
		}
	}
	return nil
}
