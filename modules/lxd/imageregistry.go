package lxd

import (
	"context"
	"net/url"
	"regexp"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

var imageRegistryKind = objectKind{
	class:      project.Registries,
	info:       modules.Info{Prune: modules.PruneDeletes},
	check:      checkRegistry,
	planCreate: planRegistryCreate,
	planUpdate: validateRegistry,
	objectHooks: objectHooks{
		users:      registryUsers,
		planDelete: planRegistryDelete,
		describe:   describeRegistry,
	},
}

func checkRegistry(_ project.Client, spec *objectSpec, checked *modules.Checked) {
	if !regexp.MustCompile(`^[a-zA-Z0-9][\w.-]*$`).MatchString(spec.Name) {
		checked.Refuse("name", "%q cannot name an image registry, which takes letters and digits, and after the first also . _ and -", spec.Name)
	}
	if project.IsReservedRegistryName(spec.Name) {
		checked.Refuse("name", "%q cannot name an image registry: it has a meaning in restricted.registries", spec.Name)
	}
}

// protocolOf is the protocol that the server infers from a registry's keys.
func protocolOf(config map[string]string) string {
	if config["cluster"] != "" {
		return api.ImageRegistryProtocolLXD
	}
	return api.ImageRegistryProtocolSimpleStreams
}

func planRegistryCreate(ctx context.Context, d *objectDraft) error {
	d.want.Protocol = protocolOf(d.want.Config)
	return validateRegistry(ctx, d)
}

func validateRegistry(ctx context.Context, d *objectDraft) error {
	config := d.want.Config
	isStream := config["url"] != "" && config["cluster"] == "" && config["source_project"] == ""
	isLink := config["url"] == "" && config["cluster"] != "" && config["source_project"] != ""
	switch {
	case d.want.Builtin:
		return modules.Fail("name", "the image registry %s is built in, and cannot change; declare another", d.spec.Name)
	case d.client.Resource.Waits("config"):
		return nil
	case !isStream && !isLink:
		return modules.Fail("config", "an image registry has either a `url`, or a `cluster` and a `source_project`")
	case protocolOf(config) != d.want.Protocol:
		return modules.Fail("config", "the protocol of the image registry %s is %s, and that cannot change; declare another", d.spec.Name, d.want.Protocol)
	case isLink:
		return requireClusterLink(ctx, d.client, config["cluster"])
	}
	address, err := url.ParseRequestURI(config["url"])
	if err != nil || address.Scheme != "https" || address.Host == "" || address.User != nil {
		return modules.Fail("config.url", "config.url must be an https URL with no user or password")
	}
	return nil
}

func requireClusterLink(ctx context.Context, client project.Client, name string) error {
	links, err := client.List(ctx, "cluster/links")
	if lxdconn.IsForbidden(err) {
		return nil
	}
	if err != nil || links[name] != nil {
		return err
	}
	failure := modules.Fail("config.cluster", "the server has no cluster link %q; make it with `%s cluster link create`", name, client.Product(ctx).Client)
	failure.Missing = "lxd-link:" + name
	return failure
}

// registryUsers words the images that have come from a registry. The server does not list those.
func registryUsers(ctx context.Context, d *objectDraft) ([]string, error) {
	var users []string
	err := d.client.EachOwner(ctx, project.Images, func(owner project.Client) error {
		if owner.WillRemove(owner.Key(project.Projects, owner.Project)) {
			return nil
		}
		images, err := owner.ListImages(ctx)
		for _, image := range images {
			isFromHere := image.UpdateSource != nil && image.UpdateSource.ImageRegistry == d.spec.Name
			if isFromHere && !owner.WillRemove(owner.Key(project.Images, image.Fingerprint)) {
				users = append(users, "image "+owner.Qualify(project.ShortFingerprint(image.Fingerprint)))
			}
		}
		return err
	})
	return users, err
}

func planRegistryDelete(_ context.Context, d *objectDraft) error {
	if d.live.Builtin {
		return modules.Fail("state", "the image registry %s is built in, and cannot be removed", d.spec.Name)
	}
	return nil
}

// describeRegistry gives a built-in registry by its name alone, since its keys are the server's.
func describeRegistry(_ context.Context, listed project.Listed, spec *objectSpec, _ *modules.Exported) error {
	if listed.Object.Builtin {
		spec.Settings = project.Settings{}
	}
	return nil
}
