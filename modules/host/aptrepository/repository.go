package aptrepository

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/packages/apt"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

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

// Kind is the apt_repository kind.
func Kind(m *apt.Manager) modules.Kind {
	return modules.Define(modules.Definition[repository, fileplan.Step]{
		Info:  modules.Info{Name: "apt_repository", Schema: schemas.Of("apt_repository"), Aliases: []string{"apt_key"}, Prune: modules.PruneDeletes},
		Check: checkRepository, Plan: planRepositories, Apply: func(ctx context.Context, b batch) []modules.Result { return applyRepositories(ctx, m, b) }, Export: exportRepositories,
	})
}

func (r *repository) path() string { return apt.SourcesDir + "/" + r.Name + ".sources" }

// keyrings are where its key may be. apt tells an armoured one from a binary one by the name.
func (r *repository) keyrings() (armoured, binary string) {
	return apt.KeyringsDir + "/" + r.Name + ".asc", apt.KeyringsDir + "/" + r.Name + ".gpg"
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
		} else if u.Scheme == "ppa" {
			c.Refuse("uris", "apt does not know ppa:OWNER/NAME; give the address and the key that the archive's page shows")
		}
	}
	if slices.ContainsFunc(r.Types, func(word string) bool { return word != "deb" && word != "deb-src" }) {
		c.Refuse("types", "each of types must be deb or deb-src")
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

func (r *repository) hasPassword() bool {
	return slices.ContainsFunc(r.URIs, func(uri string) bool {
		u, err := url.Parse(uri)
		return err == nil && u.User != nil
	})
}

// sources are those of its file, which an absent one does not have.
func (r *repository) sources(keyring string) []source {
	if r.State.Absent() {
		return nil
	}
	return parseSources(r.path(), r.render(keyring))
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
func applyRepositories(ctx context.Context, m *apt.Manager, b batch) []modules.Result {
	for _, it := range b.Items {
		if err := apt.Debt(b.Env, it.Spec.Name).Incur(); err != nil {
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
		case slices.ContainsFunc(it.Spec.sources(""), func(s source) bool { return s.failsIn(trouble) }):
			results[i].Error = &modules.Failure{Field: "uris", Message: "apt cannot use the repository; check its address, suites and key", Output: trouble}
		default:
			results[i].Error = modules.AsFailure(apt.Debt(b.Env, it.Spec.Name).Settle())
		}
	}
	return results
}
