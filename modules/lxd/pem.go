package lxd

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
func (at site) pemPath(value string) string {
	switch {
	case value == "" || strings.Contains(value, "-----BEGIN"):
		return ""
	case filepath.IsAbs(value):
		return filepath.Clean(value)
	}
	return filepath.Join(at.Dir, value)
}

func (at site) needPEM(c *modules.Checked, value string) {
	if path := at.pemPath(value); path != "" {
		c.Needs = append(c.Needs, fileplan.Key(path))
	}
}

// readPEM gives the text of a certificate field.
func (at site) readPEM(ctx context.Context, field, value string) (string, error) {
	path := at.pemPath(value)
	if path == "" {
		return value, nil
	}
	place, err := at.host.Existing(field, path, hostfs.File)
	if err != nil {
		return "", err
	}
	if place.Node.Size > lxdconn.MaxSettingsBytes {
		return "", modules.Fail(field, "%s has %d bytes, which is too many for a certificate", path, place.Node.Size)
	}
	data, err := (&content.Opener{CacheDir: at.env.CacheDir}).ReadAll(ctx, place.Node.Content)
	return string(data), err
}
