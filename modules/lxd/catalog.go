package lxd

import (
	"cmp"
	"context"
	_ "embed"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"
	"github.com/canonical/lxd/shared/version"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	suggest "github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

//go:embed keys.yaml
var keySource []byte

// catalog is the keys that one sort of object may have, by name. A `*` in a name stands for any text.
type catalog map[string]keyInfo

type keyInfo struct {
	// form names an entry of forms, if the values are checked.
	form string
	// fallback is the default. A server does not show a key of its own that has it.
	fallback string
}

// meaning is what a value of the server's own configuration comes to, however it is spelled.
func (k keyInfo) meaning(value string) string {
	if value = cmp.Or(value, k.fallback); k.form == "bool" {
		return strconv.FormatBool(shared.IsTrue(value))
	}
	return value
}

var builtinCatalogs = sync.OnceValue(func() map[string]catalog {
	var source map[string]map[string]string
	if err := yaml.Unmarshal(keySource, &source); err != nil {
		panic(err)
	}
	all := map[string]catalog{}
	for entity, byForm := range source {
		all[entity] = catalog{}
		for form, entries := range byForm {
			for entry := range strings.FieldsSeq(entries) {
				name, fallback, _ := strings.Cut(entry, "=")
				all[entity][name] = keyInfo{form, fallback}
			}
		}
	}
	return all
})

// catalog gives the keys of some entities together. It is nil if the server is left to judge them.
func (at site) catalog(ctx context.Context, entities ...string) (catalog, error) {
	builtin := catalog{}
	for _, entity := range entities {
		maps.Copy(builtin, builtinCatalogs()[entity])
	}
	info, err := at.info(ctx)
	switch {
	case err != nil || len(builtin) == 0:
		return nil, err
	case strings.HasPrefix(info.Environment.ServerVersion, "5.0."):
		return builtin, nil
	case !since(info, "5.21.2") || !lxdconn.Has(info, "metadata_configuration"): // earlier listings have gaps
		return nil, nil
	}
	return at.catalogs.Get(ctx, at.connection+"\x00"+strings.Join(entities, " "), func() (catalog, error) {
		listing, err := at.keyListings.Get(ctx, at.connection, func() (listing api.MetadataConfiguration, err error) {
			_, err = at.in("").get(ctx, "metadata/configuration", &listing)
			return listing, err
		})
		return listedCatalog(listing, entities[0], builtin), err
	})
}

// listedCatalog reads an entity, and those named below it, from a server's listing. The forms of values are still the built-in ones.
func listedCatalog(listing api.MetadataConfiguration, entity string, builtin catalog) catalog {
	placeholder := regexp.MustCompile(`[{<]\w+[}>]|\b[A-Z_]{4,}\b`)
	listed := catalog{}
	for name, groups := range listing.Configs {
		if name != entity && (entity != "device-nic" || !strings.HasPrefix(name, "device-nic-")) {
			continue
		}
		for title, group := range groups {
			if title == "volume-conf" { // those of a pool's volumes
				continue
			}
			for _, entry := range group.Keys {
				for key, described := range entry {
					info := keyInfo{form: builtin[key].form, fallback: strings.Trim(described.DefaultDescription, "`")}
					if entity == "server" && described.Type == "bool" {
						info.form = "bool"
					}
					listed[placeholder.ReplaceAllString(key, "*")] = info
				}
			}
		}
	}
	if len(listed) == 0 {
		return nil
	}
	// Listings leave out some families of keys, and the fields of devices that are only tolerated.
	for key, info := range builtin {
		if _, known := listed[key]; !known && (strings.Contains(key, "*") || strings.HasPrefix(entity, "device-")) {
			listed[key] = info
		}
	}
	return listed
}

func (c catalog) has(key string) bool {
	for name := range c {
		first, last := strings.Index(name, "*"), strings.LastIndex(name, "*")
		if name == key || first >= 0 && strings.HasPrefix(key, name[:first]) && strings.HasSuffix(key, name[last+1:]) {
			return true
		}
	}
	return false
}

// vetKeys fails for a new or changed value that the server would refuse. The prefix makes a field of a key.
func (at site) vetKeys(ctx context.Context, prefix string, from, to map[string]string, entities ...string) error {
	for _, key := range slices.Sorted(maps.Keys(to)) {
		if to[key] == from[key] || hasPrefix(key, "user.", "volatile.", "image.") || key == "type" && prefix != "config." {
			continue
		}
		known, err := at.catalog(ctx, entities...)
		if known == nil || err != nil {
			return err
		}
		if !known.has(key) {
			info, err := at.info(ctx)
			if err != nil {
				return err
			}
			hint := suggest.DidYouMean(key, slices.Collect(maps.Keys(known)))
			if hint == "" && since(info, "5.0.3") && !since(info, "5.1") { // these have gained keys that keys.yaml lacks
				continue
			}
			return modules.Fail(prefix+key, "%s is no key that LXD %s knows here%s", prefix+key, info.Environment.ServerVersion,
				cmp.Or(hint, "; it may be for another type or version, and keys of your own start with user."))
		}
		if form, checked := forms[known[key].form]; checked && form.check(to[key]) != nil {
			return modules.Fail(prefix+key, "%s must be %s", prefix+key, form.wanted)
		}
	}
	return nil
}

// since reports whether a server is of a version or later.
func since(info *api.Server, least string) bool {
	have, err := version.Parse(info.Environment.ServerVersion)
	want, _ := version.Parse(least) // a literal
	return err == nil && have.Compare(want) >= 0
}
