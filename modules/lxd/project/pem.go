package project

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
)

// pemPath gives the file that a certificate field names, or nothing if the field holds the certificate itself.
func (c Client) pemPath(value string) string {
	switch {
	case value == "" || strings.Contains(value, "-----BEGIN"):
		return ""
	case filepath.IsAbs(value):
		return filepath.Clean(value)
	}
	return filepath.Join(c.Resource.Dir, value)
}

// NeedPEM orders a resource after the file that a certificate field names, if it names one.
func (c Client) NeedPEM(checked *modules.Checked, value string) {
	file := c.pemPath(value)
	if file != "" {
		checked.Needs = append(checked.Needs, fileplan.Key(file))
	}
}

// ReadPEM gives the text of a certificate field, which holds either that or a path.
func (c Client) ReadPEM(ctx context.Context, field, value string) (string, error) {
	file := c.pemPath(value)
	if file == "" {
		return value, nil
	}
	place, err := c.Host().Existing(field, file, hostfs.File)
	if err != nil {
		return "", err
	}
	if place.Node.Size > lxdconn.MaxSettingsBytes {
		return "", modules.Fail(field, "%s has %d bytes, which is too many for a certificate", file, place.Node.Size)
	}
	opener := content.Opener{CacheDir: c.Env().CacheDir}
	data, err := opener.ReadAll(ctx, place.Node.Content)
	return string(data), err
}
