package apt

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/content"
)

type repository struct {
	Name          string        `json:"name"`
	State         modules.State `json:"state,omitempty"`
	URIs          tool.List     `json:"uris,omitempty"`
	Suites        tool.List     `json:"suites,omitempty"`
	Components    tool.List     `json:"components,omitempty"`
	Types         tool.List     `json:"types,omitempty"`
	Architectures tool.List     `json:"architectures,omitempty"`
	Key           string        `json:"key,omitempty"`
	KeySource     string        `json:"key_source,omitempty"`
	KeySHA256     string        `json:"key_sha256,omitempty"`
	SignedBy      string        `json:"signed_by,omitempty"`
	Trusted       bool          `json:"trusted,omitzero"`
}

type (
	item  = modules.Item[repository, fileplan.Step]
	batch = modules.Batch[repository, fileplan.Step]
)

const armour = "-----BEGIN PGP PUBLIC KEY BLOCK-----"

// Repository is the apt_repository kind.
func (m *Manager) Repository(schema func() jsontext.Value) modules.Kind {
	return modules.Define(modules.Definition[repository, fileplan.Step]{
		Info:  modules.Info{Name: "apt_repository", Schema: schema, Prune: modules.PruneDeletes},
		Check: checkRepository, Plan: planRepositories, Apply: m.applyRepositories, Export: exportRepositories,
	})
}

func (r *repository) path() string { return sourcesDir + "/" + r.Name + ".sources" }

// keyrings are where its key may be. apt tells an armoured one from a binary one by the name.
func (r *repository) keyrings() (armoured, binary string) {
	return keyringsDir + "/" + r.Name + ".asc", keyringsDir + "/" + r.Name + ".gpg"
}

func (r *repository) origin() fileplan.Origin {
	return fileplan.Origin{Source: r.KeySource, SHA256: r.KeySHA256}
}

// lists gives the fields that hold words, by their names in the file.
func (r *repository) lists() map[string]*tool.List {
	return map[string]*tool.List{"Types": &r.Types, "URIs": &r.URIs, "Suites": &r.Suites, "Components": &r.Components, "Architectures": &r.Architectures}
}

func checkRepository(it *item) modules.Checked {
	r := &it.Spec
	armoured, binary := r.keyrings()
	c := modules.Checked{Object: fileplan.Key(r.path()), Absent: r.State.Absent(), Spares: []string{fileplan.Key(armoured), fileplan.Key(binary)}}
	if c.Absent {
		return c
	}
	lists := r.lists()
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		field, words := strings.ToLower(name), *lists[name]
		if slices.ContainsFunc(words, func(word string) bool { return word == "" || strings.ContainsAny(word, " \t") || !tool.OneLine(word) }) {
			c.Refuse(field, "each of %s must be one word; give several as a list", field)
		} else if len(words) == 0 && (field == "uris" || field == "suites") && !it.Waits(field) {
			c.Refuse("name", "%q is required", field)
		}
	}
	for _, uri := range r.URIs {
		if u, err := url.Parse(uri); err != nil || u.Scheme == "" {
			c.Refuse("uris", "each URI needs a scheme, as in https://example.com/debian or file:/srv/debs")
		}
	}
	for _, suite := range r.Suites {
		if flat := strings.HasSuffix(suite, "/"); flat == (len(r.Components) > 0) && !it.Waits("components") {
			c.Refuse("suites", "a suite needs `components`, unless it is a folder that ends in /, which takes none")
		}
	}
	switch {
	case r.Key != "" && !strings.Contains(r.Key, armour):
		c.Refuse("key", "the key must be the text of an armoured public key; for a file or a URL use `key_source`")
	case r.origin().IsURL() && r.KeySHA256 == "" && !it.Waits("key_sha256"):
		c.Refuse("key_source", "a URL needs `key_sha256`, so that the key is the one that you have checked")
	case strings.ContainsAny(r.SignedBy, " \t,") || !tool.OneLine(r.SignedBy):
		c.Refuse("signed_by", "apt cannot use a keyring whose path holds a space, a comma or a line break")
	case r.SignedBy != "":
		c.Needs = append(c.Needs, fileplan.Key(r.SignedBy))
	case r.KeySource != "" && !r.origin().IsURL():
		c.Needs = append(c.Needs, fileplan.Key(r.KeySource))
	}
	return c
}

func planRepositories(ctx context.Context, b batch) []modules.Plan {
	plans := fileplan.PlanEach(ctx, b, planRepository)
	for i, it := range b.Items {
		plan := &plans[i]
		if owed, err := debt(b.Env, it.Spec.Name).owed(); err != nil {
			plan.Error = modules.AsFailure(err)
		} else if owed && plan.Action == "" && plan.Error == nil {
			plan.Action, plan.Reason = modules.Run, "the package index has not been refreshed since it changed"
		}
		if plan.Action.Works() {
			plan.Effects = append(plan.Effects, modules.Effect{Key: refreshSpace + it.Spec.Name})
		}
	}
	return plans
}

func planRepository(ctx context.Context, d *fileplan.Draft, it *item) error {
	r := &it.Spec
	if apt, err := d.Locate("name", "/etc/apt", true, true); err != nil || apt.Node == nil {
		return cmp.Or(err, errors.New("this system has no apt: there is no /etc/apt"))
	}
	place, err := d.Target(r.path(), !r.State.Absent(), r.State.Absent())
	if err != nil {
		return err
	}
	var old []byte
	if place.Node != nil && place.Node.Content != nil {
		if old, err = d.Opener.ReadAll(ctx, place.Node.Content); err != nil {
			return err
		}
	} else if place.Node != nil && place.Node.Target == "" {
		return modules.Fail("name", "%s is a %s, not a file", place.Path, place.Node.Type)
	}
	keyring := r.SignedBy
	if r.State.Absent() {
		err = d.Remove(ctx, place)
	} else if keyring, err = planKey(ctx, d, it); err == nil {
		err = d.Parents(place, true)
	}
	if err != nil {
		return err
	}
	if !r.State.Absent() {
		want := fileplan.File{Secret: it.Secret || r.hasPassword()}
		if want.Secret {
			want.Mode = "0600"
		}
		// A file that says the same in other words stays as it is.
		if text := r.render(keyring); !sameSources(string(old), text) {
			want.Content = content.Of([]byte(text))
		}
		if err := d.File(ctx, place, want); err != nil {
			return err
		}
	}
	return dropKeyring(ctx, d, r, string(old), keyring)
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
			key, err = d.Opener.ReadAll(ctx, source)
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

func (r *repository) hasPassword() bool {
	return slices.ContainsFunc(r.URIs, func(uri string) bool {
		u, err := url.Parse(uri)
		return err == nil && u.User != nil
	})
}

func (r *repository) render(keyring string) string {
	var out strings.Builder
	field := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&out, "%s: %s\n", name, value)
		}
	}
	field("Types", cmp.Or(strings.Join(r.Types, " "), "deb"))
	for _, name := range []string{"URIs", "Suites", "Components", "Architectures"} {
		field(name, strings.Join(*r.lists()[name], " "))
	}
	if field("Signed-By", keyring); r.Trusted {
		field("Trusted", "yes")
	}
	return out.String()
}

// applyRepositories writes the files of all, and then refreshes the index once.
func (m *Manager) applyRepositories(ctx context.Context, b batch) []modules.Result {
	for _, it := range b.Items {
		if err := debt(b.Env, it.Spec.Name).incur(); err != nil {
			return modules.FailResults(len(b.Items), modules.Untouched(err))
		}
	}
	results := fileplan.ApplyEach(ctx, b)
	ctx, cancel := b.Limit(ctx, modules.ApplyLimit)
	defer cancel()
	err := m.Refresh(ctx, b.Env)
	_, trouble := m.Refreshed(b.Env)
	for i, it := range b.Items {
		switch {
		case results[i].Error != nil:
		case err != nil:
			results[i].Error = modules.AsFailure(fmt.Errorf("cannot refresh the package index: %w", err))
			results[i].Error.Untouched = false
		case !it.Spec.State.Absent() && slices.ContainsFunc(it.Spec.URIs, func(uri string) bool { return mentions(trouble, uri) }):
			results[i].Error = &modules.Failure{Field: "uris", Message: "apt cannot use the repository; check its address, suites and key", Output: trouble}
		default:
			results[i].Error = modules.AsFailure(debt(b.Env, it.Spec.Name).settle())
		}
	}
	return results
}

// mentions reports whether apt's messages are about a URI, which they spell without credentials or a closing slash.
func mentions(messages, uri string) bool {
	u, err := url.Parse(uri)
	if err != nil {
		return false
	}
	where := u.Host + strings.TrimSuffix(u.Path, "/")
	return strings.Contains(messages, where+" ") || strings.Contains(messages, where+"/")
}
