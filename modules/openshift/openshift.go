// Package openshift holds the kind that imports images into OpenShift image streams.
package openshift

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json/jsontext"
	"errors"
	"maps"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/trueup-dev/trueup/modules"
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

func (p policy) over(base policy) policy {
	return policy{
		cmp.Or(p.Scheduled, base.Scheduled), cmp.Or(p.ReferencePolicy, base.ReferencePolicy),
		cmp.Or(p.ImportMode, base.ImportMode), cmp.Or(p.Insecure, base.Insecure), cmp.Or(p.Update, base.Update),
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
			Info:  modules.Info{Name: "openshift.imagestream", Schema: schemas.Of("openshift.imagestream"), Prune: modules.PruneNames},
			Check: check, Plan: planAll, Apply: applyAll, Export: export,
		})},
		Connections: map[string]func() jsontext.Value{"kubernetes": schemas.Of("kubernetes")},
	}
}

func objectKey(c connection, namespace, stream string) string {
	key := "imagestream:" + stream
	if namespace != "" {
		key = "imagestream:" + namespace + "/" + stream
	}
	if c != (connection{}) {
		key += " in " + c.Context + "@" + c.Kubeconfig
	}
	return key
}

func check(it *item) modules.Checked {
	s := &it.Spec
	c := modules.Checked{Absent: s.State.Absent()}
	link, err := connectionOf(it.Connections, s.Connection)
	if err != nil {
		c.Refuse("connection", "%v", err)
	}
	if c.Object = objectKey(link, s.Namespace, s.Name); link.Kubeconfig != "" {
		c.Prefers = []string{"path:" + link.Kubeconfig}
	}
	if c.Absent {
		return c
	}
	if _, err := name.NewRepository(s.Repository); err != nil && s.Repository != "" {
		c.Refuse("repository", "%q is not a repository, with no tag or digest; import single images under `tags`", s.Repository)
	} else if s.Repository != "" {
		oci.Reads(&c, s.Repository, true)
	}
	for _, tag := range slices.Sorted(maps.Keys(s.Tags)) {
		checkTag(&c, s, tag)
	}
	if s.Purge && len(s.Tags) == 0 && s.Repository == "" && !s.RefreshExisting && len(it.Unknown) == 0 {
		c.Refuse("purge", "no tag is selected, and a purge would take all; to remove the stream use `state: absent`")
	}
	return c
}

func checkTag(c *modules.Checked, s *spec, tag string) {
	declared, field := s.Tags[tag], "tags."+tag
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
	var all clusters
	sources := newSources(b.CacheDir)
	return b.PlanEach(ctx, func(ctx context.Context, it *item) (modules.Plan, error) {
		c, err := all.open(it.Resource, it.Spec.Connection, it.Spec.Namespace, b.Pending)
		if waits, ok := errors.AsType[*postponed](err); ok {
			return modules.Plan{Action: modules.Deferred, Guarded: waits.guarded, Reason: waits.reason}, nil
		} else if err != nil {
			return modules.Plan{}, err
		}
		return plan(ctx, c, sources, it, b.Pending)
	})
}

func applyAll(ctx context.Context, b batch) []modules.Result {
	var all clusters
	return b.ApplyEach(ctx, func(ctx context.Context, it *item) (modules.Outputs, error) {
		c, err := all.open(&modules.Resource{Connections: it.Connections}, it.Spec.Connection, it.Spec.Namespace, nil)
		if err != nil {
			return nil, modules.Untouched(err)
		}
		a := &applier{project: c, name: it.Spec.Name, step: &it.Step}
		if err = a.run(ctx); !a.touched {
			err = modules.Untouched(err)
		}
		return nil, err
	})
}
