package lxd

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

var zoneKind = objectKind{
	class:      project.Zones,
	info:       modules.Info{Prune: modules.PruneDeletes},
	check:      checkZone,
	planCreate: planZoneCreate,
	objectHooks: objectHooks{
		checkAny:   checkAnyZone,
		users:      zoneUsers,
		planMore:   planRecords,
		describe:   describeZone,
		planDelete: deletesWith(project.Records),
	},
}

// recordSpec is one of a zone's records, which the server holds as an object of its own.
type recordSpec struct {
	Name string `json:"name"`
	project.Settings
}

func checkAnyZone(client project.Client, spec *objectSpec, checked *modules.Checked) {
	checked.Provides = append(checked.Provides, client.ZoneNameKey(spec.Name))
}

func checkZone(client project.Client, spec *objectSpec, checked *modules.Checked) {
	if client.Resource.Waits("records") {
		return
	}
	for i, record := range spec.Records {
		field := fmt.Sprint("records.", i)
		project.Records.CheckName(checked, field, record.Name)
		if slices.ContainsFunc(spec.Records[:i], func(r recordSpec) bool { return r.Name == record.Name }) {
			checked.Refuse(field, "the record %s is listed twice; give one record all the entries", record.Name)
		}
		for j, entry := range record.Entries {
			isSame := func(e project.Entry) bool { return e.Type == entry.Type && e.Value == entry.Value }
			if slices.ContainsFunc(record.Entries[:j], isSame) {
				checked.Refuse(field, "the record %s has the entry %s %s twice", record.Name, entry.Type, entry.Value)
			}
			wanted := entryFault(entry)
			if wanted != "" {
				checked.Refuse(field, "the %s entry of %s must be %s, and is %q", entry.Type, record.Name, wanted, entry.Value)
			}
		}
	}
}

// entryFault words what the value of an entry must be, if it is not. The server judges the other types.
func entryFault(entry project.Entry) string {
	value := strings.TrimSpace(entry.Value)
	address, _ := netip.ParseAddr(value) // the zero address is of neither family
	unless := func(holds bool, wanted string) string {
		if holds {
			return ""
		}
		return wanted
	}
	switch strings.ToUpper(entry.Type) {
	case "A":
		return unless(address.Is4(), "an IPv4 address")
	case "AAAA":
		return unless(address.Is6(), "an IPv6 address")
	case "CNAME", "NS", "PTR":
		return unless(len(strings.Fields(value)) == 1, "one name")
	case "MX":
		return unless(regexp.MustCompile(`^\d+\s+\S+$`).MatchString(value), "a preference and a name")
	case "SRV":
		return unless(regexp.MustCompile(`^(\d+\s+){3}\S+$`).MatchString(value), "a priority, a weight, a port and a name")
	}
	return ""
}

func planZoneCreate(ctx context.Context, d *objectDraft) error {
	holder, err := d.client.ProjectOfZone(ctx, d.spec.Name)
	if err != nil {
		return err
	}
	if holder != "" {
		return modules.Fail("name", "the project %s has the network zone %s, and a server has only one of a name; remove that first", holder, d.spec.Name)
	}
	d.sideEffects = append(d.sideEffects, modules.Effect{Key: d.client.ZoneNameKey(d.spec.Name), Value: modules.JSON(d.client.Project)})
	return nil
}

// zoneUsers looks at the networks of all projects, since the server tells only of those in the zone's own.
func zoneUsers(ctx context.Context, d *objectDraft) ([]string, error) {
	networks, err := d.client.InDefault().ListEverywhere(ctx, project.Networks)
	if err != nil {
		return nil, err
	}
	var users []string
	for _, network := range networks {
		if !project.KeysReferTo(network.Object.Config, project.Zones, d.spec.Name) {
			continue
		}
		user := dependent{network.Client, project.Networks, network.Name}
		uses, err := user.stillUses(ctx, project.Zones, d.spec.Name)
		if err != nil {
			return nil, err
		}
		if uses {
			users = append(users, user.String())
		}
	}
	return users, nil
}

// planRecords makes the zone's records those that are declared, if any are. It removes the others last.
func planRecords(ctx context.Context, d *objectDraft) error {
	if d.spec.Records == nil {
		return nil
	}
	if err := d.client.RequireSupport(ctx, project.Records); err != nil {
		return err
	}
	listed, err := d.client.ListParts(ctx, project.Records, d.spec.Name, d.live)
	if err != nil {
		return err
	}
	undeclared := maps.Clone(listed)
	for _, record := range d.spec.Records {
		delete(undeclared, record.Name)
		if err := planRecord(ctx, d, record, listed[record.Name]); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(undeclared)) {
		d.show(modules.Removed("records."+name, "present"))
		d.showRecord(name, project.Diff(undeclared[name], &project.Object{}))
		d.step.Then = append(d.step.Then, sideWrite{Method: http.MethodDelete, Path: project.Records.Path(d.spec.Name + "/" + name)})
	}
	if d.step.Then != nil && d.live != nil {
		d.plan.Action = modules.Update
		d.plan.Effects = []modules.Effect{d.want.Effect(d.key())}
	}
	return nil
}

// planRecord plans a declared record. Live is nil if there is none.
func planRecord(ctx context.Context, d *objectDraft, record recordSpec, live *project.Object) error {
	fullName := d.spec.Name + "/" + record.Name
	isNew := live == nil
	if isNew {
		live = &project.Object{Name: record.Name}
		d.show(modules.Added("records."+record.Name, "present"))
	}
	record.Exclusive = d.spec.Exclusive
	want := record.ApplyTo(project.Records, live)
	changes := project.Diff(live, want)
	d.showRecord(record.Name, changes)
	switch {
	case isNew:
		collection, _ := project.Records.CollectionOf(fullName)
		d.step.Then = append(d.step.Then, sideWrite{Method: http.MethodPost, Path: collection, Body: want})
	case changes != nil:
		edit := &project.Edit{From: live, To: want}
		d.step.Then = append(d.step.Then, sideWrite{Method: http.MethodPut, Path: project.Records.Path(fullName), Edit: edit})
	}
	if err := d.client.Validate(ctx, project.Records, live, want); err != nil {
		return modules.Fail("records", "in the record %s, %v", record.Name, err)
	}
	return nil
}

func (d *objectDraft) showRecord(name string, changes []modules.Change) {
	for _, change := range changes {
		change.Path = "records." + name + "." + change.Path
		d.show(change)
	}
}

func describeZone(ctx context.Context, listed project.Listed, spec *objectSpec, exported *modules.Exported) error {
	records, err := listed.Client.ListParts(ctx, project.Records, listed.Name, listed.Object)
	for _, name := range slices.Sorted(maps.Keys(records)) {
		settings, private := project.Describe(project.Records, records[name])
		if len(settings.Config) == 0 {
			settings.Config = nil
		}
		if private != nil && !slices.Contains(exported.Private, "records") { // a list cannot be left out in part
			exported.Private = append(exported.Private, "records")
		}
		spec.Records = append(spec.Records, recordSpec{Name: name, Settings: settings})
	}
	return err
}
