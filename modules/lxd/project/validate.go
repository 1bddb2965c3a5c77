package project

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/schema/source"
)

// Validate fails for an object's new or changed keys and devices if the server would refuse their form.
// What is unchanged has been accepted before, and is not judged again.
func (c Client) Validate(ctx context.Context, class *Class, from, to *Object) error {
	if err := validateText(from, to); err != nil {
		return err
	}
	if class == Profiles {
		if err := refuseInstanceKeys(to); err != nil {
			return err
		}
	}
	if class == Networks {
		if err := c.requireNamedByKeys(ctx, from, to); err != nil {
			return err
		}
	}
	if err := c.validateKeys(ctx, "config.", from.Config, to.Config, class.entities(to)...); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(to.Devices)) {
		if err := c.validateDevice(ctx, name, from.Devices[name], to.Devices[name]); err != nil {
			return err
		}
	}
	return nil
}

// validateText fails for new text that LXD would cut short, or could not hand to a container.
func validateText(from, to *Object) error {
	for _, change := range Diff(from, to) {
		if change.To == nil {
			continue
		}
		if strings.ContainsRune(change.Path+*change.To, 0) {
			return modules.Fail(change.Path, "%q holds a NUL, at which the server would cut it short", change.Path)
		}
		isContainerVariable := strings.HasPrefix(change.Path, "config.environment.") && to.Type != VirtualMachine
		if isContainerVariable && strings.Contains(*change.To, "\n") {
			return modules.Fail(change.Path, "%s holds a line break, which the server cannot pass to a container; put it in a file with lxd.file", change.Path)
		}
	}
	return nil
}

func refuseInstanceKeys(profile *Object) error {
	for _, key := range slices.Sorted(maps.Keys(profile.Config)) {
		if HasPrefix(key, "volatile.", "image.") {
			return modules.Fail("config."+key, "%s can be set only on an instance, not on a profile", key)
		}
	}
	return nil
}

func (c Client) validateDevice(ctx context.Context, name string, from, to map[string]string) error {
	field := "devices." + name
	unchanged := len(to) > 0 && maps.Equal(from, to)
	if unchanged || c.Resource.Waits(field) {
		return nil
	}
	fields := Without(to, func(key string) bool { return key == "type" })
	if err := c.validateKeys(ctx, field+".", from, fields, "device-"+to["type"]); err != nil {
		return err
	}
	missing := missingFields(to)
	if missing != "" {
		return modules.Fail(field, "the device %s needs %s", name, missing)
	}
	return nil
}

// validateKeys fails for a new or changed value that the server would refuse. The prefix makes a field of a key.
func (c Client) validateKeys(ctx context.Context, prefix string, from, to map[string]string, entities ...string) error {
	for _, key := range slices.Sorted(maps.Keys(to)) {
		if to[key] == from[key] || HasPrefix(key, "user.", "volatile.", "image.") {
			continue
		}
		// It has one form on every server, also for the volumes and pools whose other keys are not known.
		if strings.TrimPrefix(key, "volume.") == "snapshots.expiry" && isExpiry(to[key]) != nil {
			return modules.Fail(prefix+key, "%s must be %s", prefix+key, forms["expiry"].wanted)
		}
		known, err := c.Catalog(ctx, entities...)
		if known == nil || err != nil {
			return err
		}
		if !known.has(key) {
			if err := c.refuseUnknownKey(ctx, prefix+key, key, known); err != nil {
				return err
			}
		}
		form, isChecked := forms[known[key].form]
		if isChecked && form.check(to[key]) != nil {
			return modules.Fail(prefix+key, "%s must be %s", prefix+key, form.wanted)
		}
	}
	return nil
}

// refuseUnknownKey fails for a key that the catalog lacks. The later releases of LXD 5.0 have gained keys that the
// built-in catalog lacks, so for them it fails only if the key looks like a misspelling.
func (c Client) refuseUnknownKey(ctx context.Context, field, key string, known Catalog) error {
	info, err := c.Info(ctx)
	if err != nil {
		return err
	}
	product := lxdconn.ProductOf(info)
	if product.Spell(key) != key {
		return modules.Fail(field, "%s is what %s calls it; for %s write %s", field, product.Other().Name, product.Name, product.Spell(key))
	}
	hint := source.DidYouMean(key, slices.Collect(maps.Keys(known)))
	hasUnlistedKeys := AtLeast(info, "5.0.3") && !AtLeast(info, "5.1")
	if hint == "" && hasUnlistedKeys {
		return nil
	}
	hint = cmp.Or(hint, "; it may be for another type or version, and keys of your own start with user.")
	return modules.Fail(field, "%s is no key that %s knows here%s", field, lxdconn.Title(info), hint)
}
