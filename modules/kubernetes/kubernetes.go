// Package kubernetes holds the kind that applies manifests to a cluster, and the kubernetes connection.
package kubernetes

import (
	"cmp"
	_ "embed"
	"encoding/json/jsontext"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/kubernetes/cluster"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Family lists the kind.
func Family() modules.Family {
	return modules.Family{
		Name: "kubernetes",
		Kinds: []modules.Kind{located{modules.Define(modules.Definition[spec, step]{
			Info: modules.Info{
				Name:    "kubernetes.object",
				Schema:  schemas.Of("kubernetes.object"),
				Aliases: []string{"k8s", "kube", "kubernetes.core.k8s"},
				Prune:   modules.PruneDeletes,
			},
			Check:  check,
			Plan:   planAll,
			Apply:  applyAll,
			Export: export,
		})}},
		Connections: map[string]func() jsontext.Value{"kubernetes": schemas.Of("kubernetes")},
	}
}

type spec struct {
	Connection string         `json:"connection,omitempty"`
	APIVersion string         `json:"api_version,omitempty"`
	Kind       string         `json:"kind,omitempty"`
	Namespace  string         `json:"namespace,omitempty"`
	Name       string         `json:"name,omitempty"`
	Fields     jsontext.Value `json:"fields,omitzero"`
	Manifest   jsontext.Value `json:"manifest,omitzero"`
	Content    *string        `json:"content,omitzero"`
	fileplan.Origin
	Set   string        `json:"set,omitempty"`
	Purge bool          `json:"purge,omitzero"`
	Wait  bool          `json:"wait,omitzero"`
	State modules.State `json:"state,omitempty"`
}

type (
	item  = modules.Item[spec, step]
	batch = modules.Batch[spec, step]
)

// field names the one that holds the manifests. It is empty if the spec has none.
func (s *spec) field() string {
	switch {
	case s.Kind != "":
		return "kind"
	case s.Manifest != nil:
		return "manifest"
	case s.Content != nil:
		return "content"
	case s.Source != "":
		return "source"
	}
	return ""
}

// single is the object that `kind` and `name` say.
func (s *spec) single() ref {
	return ref{APIVersion: cmp.Or(s.APIVersion, "v1"), Kind: s.Kind, Namespace: s.Namespace, Name: s.Name}
}

const keySpace = "kubernetes:"

// keys makes those of one cluster. It is the end that they share.
type keys string

func keysOf(link cluster.Connection) keys {
	if link == (cluster.Connection{}) {
		return ""
	}
	return keys(" on " + link.Context + "@" + link.Kubeconfig)
}

func (k keys) of(name string) string { return keySpace + name + string(k) }

func (k keys) object(r ref) string {
	name := r.groupKind() + " " + r.Name
	if r.Namespace != "" && !r.isFoundation() {
		name += " in " + r.Namespace
	}
	return k.of(name)
}

func (k keys) namespace(name string) string { return k.object(ref{Kind: namespaceKind, Name: name}) }

// definition is provided by what defines the kind of an object.
func (k keys) definition(r ref) string { return k.of("the kind " + r.groupKind()) }

// foundations is provided by each resource that holds only namespaces and definitions.
func (k keys) foundations() string { return k.of("namespaces and definitions") }

func check(it *item) modules.Checked {
	s := &it.Spec
	link, err := cluster.ConnectionOf(it.Connections, s.Connection)
	k := keysOf(link)
	// A manifest may need any before it, so the resources of a cluster take turns.
	scope := k.of("cluster")
	c := modules.Checked{
		Absent:  s.State.Absent(),
		Scopes:  []string{modules.Host, scope},
		Barrier: scope,
		Affects: &modules.Extent{Complete: true},
	}
	if err != nil {
		c.Refuse("connection", "%v", err)
	}
	if link.Kubeconfig != "" {
		c.Prefers = []string{fileplan.Key(link.Kubeconfig)}
	}
	switch {
	case s.Kind != "":
		c.Object = k.object(s.single())
	case s.Set != "":
		c.Object = k.object(ref{Kind: "set", Name: s.Set, Namespace: s.Namespace})
	default:
		// Nothing would tell a prune which objects these were.
		c.Object = k.of("manifests of " + it.ID)
		c.Shared = true
	}
	if s.Purge {
		c.Surveys = keySpace
	}
	s.Check(it.Resource, &c)
	checkFields(it, &c)
	if c.Problems == nil {
		checkManifests(it, k, &c)
	}
	return c
}

func waitsForManifests(it *item) bool {
	return slices.ContainsFunc([]string{"manifest", "content", "source"}, it.Waits)
}

func checkFields(it *item, c *modules.Checked) {
	s := &it.Spec
	describesOne := s.Name != "" || s.APIVersion != "" || s.Fields != nil || it.Waits("fields")
	removesSet := s.Set != "" && s.State.Absent()
	switch {
	case s.Kind == "" && describesOne:
		c.Refuse("", "`name`, `api_version` and `fields` go with `kind`; the name for some manifests together is `set`")
	case s.Kind != "" && s.Name == "":
		c.Refuse("kind", "`kind` needs a `name`")
	case s.field() == "" && !waitsForManifests(it) && !removesSet:
		c.Refuse("", "it needs one of `kind`, `manifest`, `content`, `template` and `source`")
	case s.Purge && s.Set == "":
		c.Refuse("purge", "`purge` needs a `set`, by which it finds the objects")
	}
}

// checkManifests finds the faults and the order of those that the spec itself holds.
func checkManifests(it *item, k keys, c *modules.Checked) {
	s := &it.Spec
	if s.Source != "" || waitsForManifests(it) {
		c.Prefers = append(c.Prefers, k.foundations())
		return
	}
	known := *s
	if it.Waits("fields") {
		known.Fields = nil
	}
	objects, err := known.objects()
	if err != nil {
		c.Refuse(s.field(), "%v", err)
		return
	}
	var needed []string
	onlyFoundations := len(objects) > 0
	for _, o := range objects {
		r := o.ref()
		r.Namespace = cmp.Or(r.Namespace, s.Namespace)
		if s.Kind == "" && !slices.Contains(c.Claims, k.object(r)) {
			c.Claims = append(c.Claims, k.object(r))
		}
		if r.groupKind() == definitionKind {
			c.Provides = append(c.Provides, k.definition(o.defined()))
		}
		if !r.isFoundation() {
			onlyFoundations = false
			needed = append(needed, k.definition(r), k.namespace(r.Namespace))
		}
	}
	if onlyFoundations && !c.Absent {
		c.Provides = append(c.Provides, k.foundations())
	}
	isOwn := func(key string) bool { return slices.Contains(c.Claims, key) || slices.Contains(c.Provides, key) }
	slices.Sort(needed)
	c.Prefers = append(c.Prefers, slices.DeleteFunc(slices.Compact(needed), isOwn)...)
}
