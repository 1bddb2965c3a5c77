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

// Product tells whether the server is LXD or Incus. One that does not answer is taken for what it seems to be.
func (c Client) Product(ctx context.Context) *lxdconn.Product {
	info, err := c.Info(ctx)
	if err != nil {
		return c.LikelyProduct()
	}
	return lxdconn.ProductOf(info)
}

// LikelyProduct is Product for a check, which cannot ask the server.
func (c Client) LikelyProduct() *lxdconn.Product { return c.spec.LikelyProduct() }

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
	return modules.Fail(field, "%s needs the API extension %q, which %s lacks; upgrade the server", field, extension, lxdconn.Title(info))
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
	failure := modules.Fail("driver", "the server has no storage driver %q, only %s; install its tools and restart %s",
		driver, quoted(offered), lxdconn.ProductOf(info).Name)
	failure.Missing = "lxd-driver:" + driver
	return failure
}

// AtLeast reports whether a server is a version of LXD or later. Incus has numbers of its own, and counts as 5.21.
func AtLeast(info *api.Server, least string) bool {
	release := info.Environment.ServerVersion
	if lxdconn.ProductOf(info) == lxdconn.Incus {
		release = "5.21.2"
	}
	have, err := version.Parse(release)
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
