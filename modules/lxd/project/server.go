package project

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"
	"github.com/canonical/lxd/shared/version"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
)

// Info describes the server, which is asked once for the session.
func (c Client) Info(ctx context.Context) (*api.Server, error) {
	server, err := c.Open(ctx)
	if err != nil {
		return nil, err
	}
	info, err := server.Info(ctx)
	return info, asPrerequisite(err)
}

// HasExtension reports whether the server has an API extension.
func (c Client) HasExtension(ctx context.Context, extension string) (bool, error) {
	info, err := c.Info(ctx)
	if err != nil {
		return false, err
	}
	return lxdconn.Has(info, extension), nil
}

// RequireExtension fails for a field unless the server has an API extension.
func (c Client) RequireExtension(ctx context.Context, field, extension string) error {
	info, err := c.Info(ctx)
	if err != nil || lxdconn.Has(info, extension) {
		return err
	}
	return modules.Fail(field, "%s needs the API extension %q, which LXD %s lacks; upgrade the server",
		field, extension, info.Environment.ServerVersion)
}

// RequireDriver fails unless the server has a storage driver, or does not say which it has.
func (c Client) RequireDriver(ctx context.Context, driver string) error {
	info, err := c.Info(ctx)
	if err != nil {
		return err
	}
	var offered []string
	for _, supported := range info.Environment.StorageSupportedDrivers {
		offered = append(offered, supported.Name)
	}
	if offered == nil || slices.Contains(offered, driver) {
		return nil
	}
	failure := modules.Fail("driver", "the server has no storage driver %q, only %s; install its tools and restart LXD", driver, quoted(offered))
	failure.Missing = "lxd-driver:" + driver
	return failure
}

// AtLeast reports whether a server is of a version or later.
func AtLeast(info *api.Server, least string) bool {
	have, err := version.Parse(info.Environment.ServerVersion)
	if err != nil {
		return false
	}
	want, _ := version.Parse(least) // each caller gives a literal
	return have.Compare(want) >= 0
}

// quoted lists names for a message, sorted.
func quoted(names []string) string {
	return strings.Trim(fmt.Sprintf("%q", slices.Sorted(slices.Values(names))), "[]")
}
