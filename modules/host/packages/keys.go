package packages

import (
	"context"
	"io"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// IsArmoured reports whether a repository's key is in OpenPGP's form for text.
func IsArmoured(key string) bool {
	return strings.Contains(key, "-----BEGIN PGP PUBLIC KEY BLOCK-----")
}

// FetchKey reads a repository's `key_source`, which is a file or a download whose size may not be known beforehand.
func FetchKey(ctx context.Context, files *fileplan.Draft, r *modules.Resource, origin fileplan.Origin) (string, error) {
	source, _, err := files.Content(ctx, r, origin)
	if err != nil {
		return "", err
	}
	reader, err := files.Opener.Open(ctx, source)
	if err != nil {
		return "", err
	}
	defer reader.Close()
	key, err := io.ReadAll(io.LimitReader(reader, tool.MaxFileSize+1))
	if len(key) > tool.MaxFileSize {
		return "", modules.Fail("key_source", "the key is larger than 64 MiB")
	}
	return string(key), err
}
