package lxd

import (
	"context"
	"strings"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

var projectKind = objectKind{
	class:      project.Projects,
	info:       modules.Info{Prune: modules.PruneDeletes},
	hasDefault: true,
	planCreate: planProjectCreate,
	planUpdate: planProjectUpdate,
}

func planProjectCreate(_ context.Context, d *objectDraft) error {
	defaultFeatures := map[string]string{
		project.Images.Feature:   "true",
		project.Profiles.Feature: "true",
		project.Volumes.Feature:  "true",
		project.Buckets.Feature:  "true",
	}
	expected := *d.want
	expected.Config = d.spec.Config.ApplyTo(defaultFeatures)
	d.expected = &expected
	return validateRestriction(d.expected)
}

func planProjectUpdate(ctx context.Context, d *objectDraft) error {
	if err := validateRestriction(d.want); err != nil {
		return err
	}
	for _, change := range project.DiffKeys("", d.live.Config, d.want.Config) {
		if !strings.HasPrefix(change.Path, "features.") {
			continue
		}
		if err := validateFeatureChange(ctx, d.client, d.live, change.Path); err != nil {
			return err
		}
	}
	return nil
}

func validateRestriction(want *project.Object) error {
	if shared.IsTrue(want.Config["restricted"]) && !shared.IsTrue(want.Config[project.Profiles.Feature]) {
		return modules.Fail("config.restricted", "a restricted project needs profiles of its own; set %s to true", project.Profiles.Feature)
	}
	return nil
}

// validateFeatureChange fails if LXD would refuse to change one of a project's features.
func validateFeatureChange(ctx context.Context, client project.Client, live *project.Object, feature string) error {
	field := "config." + feature
	if live.Name == api.ProjectDefaultName {
		return modules.Fail(field, "the server cannot change the features of the default project; declare another project")
	}
	// LXD lets a project that is in use set a feature that it has never set, and turn its zones on.
	neverSet := live.Config[feature] == ""
	turnsZonesOn := feature == "features.networks.zones" && !shared.IsTrue(live.Config[feature])
	if neverSet || turnsZonesOn {
		return nil
	}
	users, err := usersOf(ctx, client, project.Projects, live.Name, live)
	if err != nil || users == nil {
		return err
	}
	return modules.Fail(field, "the server changes %s only in an empty project, and %s holds %s; remove that first, or declare another project",
		feature, live.Name, strings.Join(users, ", "))
}
