package project

import (
	"cmp"
	"context"
	_ "embed"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"
	"gopkg.in/yaml.v3"

	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
)

//go:embed keys.yaml
var keySource []byte

// Catalog is the keys that one sort of object may have, by name. A `*` in a name stands for any text.
type Catalog map[string]KeyInfo

// KeyInfo describes a key.
type KeyInfo struct {
	// form names an entry of forms, if the values are checked.
	form string
	// Default is the value of a key that is not set. A server does not show a key of its own that has it.
	Default string
}

// IsBool reports whether the key is a switch, which has several spellings.
func (k KeyInfo) IsBool() bool { return k.form == "bool" }

// Normalize gives what a value of the server's own configuration comes to, however it is spelled.
func (k KeyInfo) Normalize(value string) string {
	value = cmp.Or(value, k.Default)
	if k.IsBool() {
		return strconv.FormatBool(shared.IsTrue(value))
	}
	return value
}

func (c Catalog) has(key string) bool {
	for name := range c {
		if matchesKey(name, key) {
			return true
		}
	}
	return false
}

func matchesKey(pattern, key string) bool {
	first := strings.Index(pattern, "*")
	if first < 0 {
		return pattern == key
	}
	last := strings.LastIndex(pattern, "*")
	return strings.HasPrefix(key, pattern[:first]) && strings.HasSuffix(key, pattern[last+1:])
}

// BuiltInCatalog gives the keys that LXD 5.0.2 has for an entity, which is named as in later servers' own listings.
func BuiltInCatalog(entity string) Catalog { return builtInCatalogs()[entity] }

var builtInCatalogs = sync.OnceValue(func() map[string]Catalog {
	var source map[string]map[string]string
	if err := yaml.Unmarshal(keySource, &source); err != nil {
		panic(err) // the source is part of the program
	}
	all := map[string]Catalog{}
	for entity, byForm := range source {
		all[entity] = Catalog{}
		for form, entries := range byForm {
			for entry := range strings.FieldsSeq(entries) {
				name, defaultValue, _ := strings.Cut(entry, "=")
				all[entity][name] = KeyInfo{form: form, Default: defaultValue}
			}
		}
	}
	return all
})

// entities names the catalogs of an object's keys.
func (class *Class) entities(o *Object) []string {
	switch class {
	case Instances:
		return []string{"instance", o.Type}
	case Profiles:
		return []string{"instance", Container, VirtualMachine}
	case Networks:
		return []string{"network-" + o.Type}
	case Pools:
		return []string{"storage-" + o.Driver}
	}
	return []string{class.Noun}
}

// Catalog gives the keys that the server has for some entities together. It is nil if those are not known, and the
// server is then left to judge them.
func (c Client) Catalog(ctx context.Context, entities ...string) (Catalog, error) {
	if fixed, ok := fixedCatalogs[entities[0]]; ok {
		return fixed, nil
	}
	builtIn := Catalog{}
	for _, entity := range entities {
		maps.Copy(builtIn, BuiltInCatalog(entity))
	}
	info, err := c.Info(ctx)
	if err != nil || len(builtIn) == 0 {
		return nil, err
	}
	if strings.HasPrefix(info.Environment.ServerVersion, "5.0.") {
		return builtIn, nil
	}
	listsAllKeys := AtLeast(info, "5.21.2") && lxdconn.Has(info, "metadata_configuration") // earlier listings have gaps
	if !listsAllKeys {
		return nil, nil
	}
	return c.session.catalogs.Get(ctx, memoKey(c.Connection, memoKey(entities...)), func() (Catalog, error) {
		metadata, err := c.metadata(ctx)
		if err != nil {
			return nil, err
		}
		listed := listedCatalog(metadata, entities[0], builtIn)
		if listed == nil && lxdconn.ProductOf(info) == lxdconn.Incus {
			// Incus does not list all entities. It has kept the keys of those, and their forms, but may have any other.
			builtIn["*"] = KeyInfo{}
			return builtIn, nil
		}
		return listed, nil
	})
}

// metadata reads the server's own listing of its keys.
func (c Client) metadata(ctx context.Context) (*api.MetadataConfiguration, error) {
	return c.session.metadata.Get(ctx, c.Connection, func() (*api.MetadataConfiguration, error) {
		metadata := &api.MetadataConfiguration{}
		_, err := c.InDefault().Get(ctx, "metadata/configuration", metadata)
		return metadata, err
	})
}

// listedCatalog reads an entity from a server's listing, or gives nil if it is not there. The forms of values are
// still the built-in ones.
func listedCatalog(metadata *api.MetadataConfiguration, entity string, builtIn Catalog) Catalog {
	placeholder := regexp.MustCompile(`[{<]\w+[}>]|\b[A-Z_]{4,}\b`)
	listed := Catalog{}
	for key, described := range listedKeys(metadata, entity) {
		info := KeyInfo{form: builtIn[key].form, Default: strings.Trim(described.DefaultDescription, "`")}
		switch {
		case entity == "server" && described.Type == "bool":
			info.form = "bool"
		case info.IsBool() && described.Type != "bool": // the key has come to take more, as limits.memory.swap a size
			info.form = ""
		}
		listed[placeholder.ReplaceAllString(key, "*")] = info
	}
	if len(listed) == 0 {
		return nil
	}
	// Listings leave out some families of keys, former names, and the fields of devices that are only tolerated.
	for key, info := range builtIn {
		_, isListed := listed[key]
		isFormerName := HasPrefix(key, "security.syscalls.blacklist", "security.syscalls.whitelist")
		oftenLeftOut := strings.Contains(key, "*") || isFormerName || strings.HasPrefix(entity, "device-")
		if !isListed && oftenLeftOut {
			listed[key] = info
		}
	}
	return listed
}

// listedKeys gathers an entity's keys from the groups of a listing. Those of a nic are listed for each of its types.
func listedKeys(metadata *api.MetadataConfiguration, entity string) map[string]api.MetadataConfigurationConfigKey {
	keys := map[string]api.MetadataConfigurationConfigKey{}
	if entity == "device-disk" { // Incus has a group for each type of device
		for _, entry := range metadata.Configs["devices"]["disk"].Keys {
			maps.Copy(keys, entry)
		}
	}
	for name, groups := range metadata.Configs {
		isTypeOfNIC := entity == "device-nic" && strings.HasPrefix(name, "device-nic-")
		if name != entity && !isTypeOfNIC {
			continue
		}
		for title, group := range groups {
			if title == "volume-conf" { // these are the keys of a pool's volumes
				continue
			}
			for _, entry := range group.Keys {
				maps.Copy(keys, entry)
			}
		}
	}
	return keys
}
