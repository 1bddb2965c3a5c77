package lxd

import (
	"cmp"
	"context"
	"path"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

var poolKind = objectKind{
	class:      project.Pools,
	info:       modules.Info{Prune: modules.PruneNames},
	check:      checkPool,
	planCreate: planPoolCreate,
	notice:     poolNotice,
}

func checkPool(_ project.Client, spec *objectSpec, checked *modules.Checked) {
	project.Pools.CheckLength(checked, "name", spec.Name, "")
}

func planPoolCreate(ctx context.Context, d *objectDraft) error {
	d.want.Driver = cmp.Or(d.spec.Driver, "dir")
	d.show(modules.Added("driver", d.want.Driver))
	if err := d.client.RequireDriver(ctx, d.want.Driver); err != nil {
		return err
	}
	return validatePoolSource(d.want)
}

// validatePoolSource fails if a new pool is given an existing volume group or dataset under two names. LXD would refuse
// one, or overwrite it.
func validatePoolSource(pool *project.Object) error {
	existing := pool.Config["source"]
	if existing == "" || path.IsAbs(existing) {
		return nil
	}
	for _, key := range []string{"lvm.vg_name", "zfs.pool_name"} {
		name := pool.Config[key]
		if name != "" && name != existing {
			return modules.Fail("config."+key, "the source is %s, so %s cannot be %s; leave one of them out", existing, key, name)
		}
	}
	return nil
}

func poolNotice(spec *objectSpec, live *project.Object) string {
	if spec.Config["size"] != "" && project.FillsItsSource(live) {
		return "config.size has no effect, since the pool takes all of its source"
	}
	return ""
}
