package aptrepository

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/packages/apt"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/content"
)

func planRepositories(ctx context.Context, b batch) []modules.Plan {
	keyrings := make([]string, len(b.Items))
	plans := fileplan.PlanEach(ctx, b, func(ctx context.Context, d *fileplan.Draft, it *item) (err error) {
		keyrings[slices.Index(b.Items, it)], err = planRepository(ctx, d, it)
		return err
	})
	if err := refuseConflicts(ctx, b, keyrings, plans); err != nil {
		return modules.FailPlans(len(plans), err)
	}
	for i, it := range b.Items {
		plan := &plans[i]
		if owed, err := apt.Debt(b.Env, it.Spec.Name).Owed(); err != nil {
			plan.Error = modules.AsFailure(err)
		} else if owed && plan.Action == "" && plan.Error == nil {
			plan.Action, plan.Reason = modules.Run, "the package index has not been refreshed since it changed"
		}
		if plan.Action.Works() {
			plan.Effects = append(plan.Effects, modules.Effect{Key: apt.RefreshSpace + it.Spec.Name})
		}
	}
	return plans
}

// refuseConflicts fails the plans that would leave apt unable to read its sources, and so to install anything.
func refuseConflicts(ctx context.Context, b batch, keyrings []string, plans []modules.Plan) error {
	if !slices.ContainsFunc(plans, func(plan modules.Plan) bool { return plan.Action.Works() }) {
		return nil
	}
	byFile, err := readSources(ctx, b.Env)
	if err != nil {
		return err
	}
	for i, it := range b.Items {
		if plans[i].Action.Works() {
			byFile[it.Spec.path()] = it.Spec.sources(keyrings[i])
		}
	}
	for i, it := range b.Items {
		for _, file := range slices.Sorted(maps.Keys(byFile)) {
			for _, other := range byFile[file] {
				if option := other.conflictWith(byFile[it.Spec.path()]); option != "" && plans[i].Action.Works() {
					plans[i] = modules.Plan{Error: modules.Fail("uris", "%s has the same address and suite with another %s, over which apt would refuse all its sources; "+
						"make the two agree, or remove that one in a resource that this one `requires`", file, option)}
				}
			}
		}
	}
	return nil
}

// requireMethods fails for a scheme that apt has no program for, since that stops every refresh.
func requireMethods(d *fileplan.Draft, r *repository) error {
	for _, uri := range r.URIs {
		scheme, _, _ := strings.Cut(uri, ":")
		if method, err := d.Locate("uris", "/usr/lib/apt/methods/"+scheme, true, true); err != nil {
			return err
		} else if method.Node == nil {
			return &modules.Failure{Field: "uris", Missing: fileplan.Key(method.Path), Message: fmt.Sprintf("apt has no method for %s: URIs; correct the scheme, or install its transport first", scheme)}
		}
	}
	return nil
}

// planRepository plans its files, and gives the path of the keyring that it trusts.
func planRepository(ctx context.Context, d *fileplan.Draft, it *item) (keyring string, err error) {
	r := &it.Spec
	if apt, err := d.Locate("name", "/etc/apt", true, true); err != nil || apt.Node == nil {
		return "", cmp.Or(err, errors.New("this system has no apt: there is no /etc/apt"))
	}
	place, err := d.Target(r.path(), !r.State.Absent(), r.State.Absent())
	if err != nil {
		return "", err
	}
	var old string
	if place.Node != nil && place.Node.Content != nil {
		if old, err = tool.Read(ctx, d, place); err != nil {
			return "", err
		}
	} else if place.Node != nil && place.Node.Target == "" {
		return "", modules.Fail("name", "%s is a %s, not a file", place.Path, place.Node.Type)
	}
	keyring = r.SignedBy
	if r.State.Absent() {
		err = d.Remove(ctx, place)
	} else if keyring, err = planKey(ctx, d, it); err == nil {
		err = d.Parents(place, true)
	}
	if err != nil {
		return "", err
	}
	if !r.State.Absent() {
		if err := requireMethods(d, r); err != nil {
			return "", err
		}
		want := fileplan.File{Secret: it.Secret || r.hasPassword()}
		if want.Secret {
			want.Mode = "0600"
		}
		// A file that says the same in other words stays as it is.
		if text := r.render(keyring); !sameSources(old, text) {
			want.Content = content.Of([]byte(text))
		}
		if err := d.File(ctx, place, want); err != nil {
			return "", err
		}
	}
	return keyring, dropKeyring(ctx, d, r, old, keyring)
}

// dropKeyring removes the repository's own keyring once it is no longer used, by it or by any other source.
func dropKeyring(ctx context.Context, d *fileplan.Draft, r *repository, old, inUse string) error {
	armoured, binary := r.keyrings()
	for _, path := range []string{armoured, binary} {
		if !strings.Contains(old, path) || path == inUse && !r.State.Absent() {
			continue
		}
		shared, err := usedElsewhere(path, r.path())
		if err != nil || shared {
			return err
		}
		place, err := d.Locate("key", path, false, true)
		if err != nil {
			return err
		}
		if err := d.Remove(ctx, place); err != nil {
			return err
		}
	}
	return nil
}

// planKey plans the keyring, and gives its path, which is empty if there is none.
func planKey(ctx context.Context, d *fileplan.Draft, it *item) (string, error) {
	r := &it.Spec
	key := []byte(r.Key)
	if r.KeySource != "" && !it.Waits("key_sha256") {
		source, _, err := d.Content(ctx, it.Resource, r.origin())
		if err == nil {
			key, err = readKey(ctx, d, source)
		}
		if err != nil {
			return "", err
		}
	} else if r.Key == "" {
		return r.SignedBy, nil
	}
	path, binary := r.keyrings()
	if !bytes.Contains(key, []byte(armour)) {
		// The first byte of a binary key is the tag of a public-key packet, in the old format or the new.
		if path = binary; len(key) == 0 || key[0]&^3 != 0x98 && key[0] != 0xc6 {
			return "", modules.Fail("key_source", "the key is not an OpenPGP public key, armoured or binary")
		}
	}
	place, err := d.Locate("key", path, true, false)
	if err == nil {
		err = d.Parents(place, true)
	}
	if err != nil {
		return "", err
	}
	return path, d.File(ctx, place, fileplan.File{Content: content.Of(key), Access: fileplan.Access{Mode: "0644"}})
}

// readKey reads a key from a file or a download, whose size may not be known beforehand.
func readKey(ctx context.Context, d *fileplan.Draft, source *content.Content) ([]byte, error) {
	const maxKey = 64 << 20
	r, err := d.Opener.Open(ctx, source)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	key, err := io.ReadAll(io.LimitReader(r, maxKey+1))
	if len(key) > maxKey {
		return nil, modules.Fail("key_source", "the key is larger than 64 MiB")
	}
	return key, err
}
