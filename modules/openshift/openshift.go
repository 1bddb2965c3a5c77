// Package openshift holds the kind that imports images into OpenShift image streams.
package openshift

import (
	"cmp"
	"context"
	_ "embed"
	"maps"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/kubernetes/cluster"
	"github.com/trueup-dev/trueup/modules/oci"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// policy is how a tag is imported. What is left out is not managed, except that a source is verified.
type policy struct {
	Scheduled       *bool  `json:"scheduled,omitzero"`
	ReferencePolicy string `json:"reference_policy,omitempty"`
	ImportMode      string `json:"import_mode,omitempty"`
	Insecure        *bool  `json:"insecure,omitzero"`
	Update          string `json:"update,omitempty"`
}

// over fills in what the policy leaves out from another.
func (p policy) over(base policy) policy {
	return policy{
		Scheduled:       cmp.Or(p.Scheduled, base.Scheduled),
		ReferencePolicy: cmp.Or(p.ReferencePolicy, base.ReferencePolicy),
		ImportMode:      cmp.Or(p.ImportMode, base.ImportMode),
		Insecure:        cmp.Or(p.Insecure, base.Insecure),
		Update:          cmp.Or(p.Update, base.Update),
	}
}

type tagSpec struct {
	Source   string `json:"source,omitempty"`
	PointsTo string `json:"points_to,omitempty"`
	policy
}

type spec struct {
	Connection string             `json:"connection,omitempty"`
	Namespace  string             `json:"namespace,omitempty"`
	Name       string             `json:"name"`
	Repository string             `json:"repository,omitempty"`
	Exclude    []string           `json:"exclude,omitempty"`
	Tags       map[string]tagSpec `json:"tags,omitempty"`
	policy
	RefreshExisting   bool          `json:"refresh_existing,omitzero"`
	AllowSourceChange bool          `json:"allow_source_change,omitzero"`
	Purge             bool          `json:"purge,omitzero"`
	State             modules.State `json:"state,omitempty"`
}

type (
	item  = modules.Item[spec, step]
	batch = modules.Batch[spec, step]
)

// Family lists the kind.
func Family() modules.Family {
	return modules.Family{
		Name: "openshift",
		Kinds: []modules.Kind{modules.Define(modules.Definition[spec, step]{
			Info: modules.Info{
				Name:   "openshift.imagestream",
				Schema: schemas.Of("openshift.imagestream"),
				Prune:  modules.PruneNames,
			},
			Check:  check,
			Plan:   planAll,
			Apply:  applyAll,
			Export: export,
		})},
	}
}

func objectKey(c cluster.Connection, namespace, stream string) string {
	key := "imagestream:" + stream
	if namespace != "" {
		key = "imagestream:" + namespace + "/" + stream
	}
	if c != (cluster.Connection{}) {
		key += " in " + c.Context + "@" + c.Kubeconfig
	}
	return key
}

func check(it *item) modules.Checked {
	s := &it.Spec
	c := modules.Checked{Absent: s.State.Absent()}
	link, err := cluster.ConnectionOf(it.Connections, s.Connection)
	if err != nil {
		c.Refuse("connection", "%v", err)
	}
	c.Object = objectKey(link, s.Namespace, s.Name)
	if link.Kubeconfig != "" {
		c.Prefers = []string{"path:" + link.Kubeconfig}
	}
	if c.Absent {
		return c
	}
	if s.Repository != "" {
		checkRepository(&c, s.Repository)
	}
	for _, tag := range slices.Sorted(maps.Keys(s.Tags)) {
		checkTag(&c, s, tag)
	}
	selectsNothing := len(s.Tags) == 0 && s.Repository == "" && !s.RefreshExisting
	if s.Purge && selectsNothing && len(it.Unknown) == 0 {
		c.Refuse("purge", "no tag is selected, and a purge would take all; to remove the stream use `state: absent`")
	}
	return c
}

func checkRepository(c *modules.Checked, repository string) {
	if _, err := name.NewRepository(repository); err != nil {
		c.Refuse("repository", "%q is not a repository, with no tag or digest; import single images under `tags`", repository)
		return
	}
	oci.Reads(c, repository, true)
}

func checkTag(c *modules.Checked, s *spec, tag string) {
	declared := s.Tags[tag]
	field := "tags." + tag
	if !oci.IsTag(tag) {
		c.Refuse(field, "%q is not the name of a tag", tag)
	}
	if declared.Source != "" {
		if _, err := name.ParseReference(declared.Source); err != nil {
			c.Refuse(field+".source", "%q is not an image such as registry.example/app:1.0", declared.Source)
		}
		oci.Reads(c, declared.Source, false)
	}
	if declared.PointsTo == "" {
		return
	}
	if declared.policy != (policy{ReferencePolicy: declared.ReferencePolicy}) {
		c.Refuse(field, "a tag that points to another is not imported, so takes no `scheduled`, `import_mode`, `insecure` or `update`")
	}
	_, err := follow(tag, func(tag string) (string, error) {
		if s.Tags[tag].PointsTo == "" {
			return "", nil
		}
		return localTag(s.Name, s.Tags[tag].PointsTo)
	})
	if err != nil {
		c.Refuse(field+".points_to", "%v", err)
	}
}

func planAll(ctx context.Context, b batch) []modules.Plan {
	var all cluster.Pool
	sources := newSources(b.CacheDir)
	return b.PlanEach(ctx, func(ctx context.Context, it *item) (modules.Plan, error) {
		c, err := all.Open(it.Resource, it.Spec.Connection, it.Spec.Namespace, b.Pending)
		if err != nil {
			return cluster.DeferOrFail(err)
		}
		return plan(ctx, project{c}, sources, it, b.Pending)
	})
}

func applyAll(ctx context.Context, b batch) []modules.Result {
	var all cluster.Pool
	return b.ApplyEach(ctx, func(ctx context.Context, it *item) (modules.Outputs, error) {
		c, err := all.Open(&modules.Resource{Connections: it.Connections}, it.Spec.Connection, it.Spec.Namespace, nil)
		if err != nil {
			return nil, modules.Untouched(err)
		}
		a := &applier{project: project{c}, name: it.Spec.Name, step: &it.Step}
		if err = a.run(ctx); !a.touched {
			err = modules.Untouched(err)
		}
		return nil, err
	})
}
