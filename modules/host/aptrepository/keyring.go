package aptrepository

import (
	"context"
	"io"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/packages/apt"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/content"
)

func isArmoured(key string) bool {
	return strings.Contains(key, "-----BEGIN PGP PUBLIC KEY BLOCK-----")
}

// isBinaryKey reports whether data starts with the tag of an OpenPGP public-key packet.
func isBinaryKey(data string) bool {
	const (
		oldTag        = 0x98
		oldLengthBits = 0x03
		newTag        = 0xc6
	)
	if data == "" {
		return false
	}
	return data[0]&^oldLengthBits == oldTag || data[0] == newTag
}

// planKeyring plans the repository's own keyring if it declares a key, and sets the path of the one that it trusts.
func (d *draft) planKeyring(ctx context.Context) error {
	s := &d.Spec
	if s.KeySource != "" && !d.Waits("key_sha256") {
		key, err := d.fetchKey(ctx)
		if err != nil {
			return err
		}
		return d.planOwnKeyring(ctx, key)
	}
	if s.Key != "" {
		return d.planOwnKeyring(ctx, s.Key)
	}
	d.keyring = s.SignedBy
	return nil
}

func (d *draft) planOwnKeyring(ctx context.Context, key string) error {
	switch {
	case isArmoured(key):
		d.keyring = d.Spec.armouredKeyring()
	case isBinaryKey(key):
		d.keyring = d.Spec.binaryKeyring()
	default:
		return modules.Fail("key_source", "the key is not an OpenPGP public key, armoured or binary")
	}
	place, err := d.view.FindForWrite("key", d.keyring)
	if err != nil {
		return err
	}
	if err := d.files.Parents(place, true); err != nil {
		return err
	}
	return d.files.File(ctx, place, fileplan.File{
		Content: content.Of([]byte(key)),
		Access:  fileplan.Access{Mode: "0644"},
	})
}

// fetchKey reads `key_source`, which is a file or a download whose size may not be known beforehand.
func (d *draft) fetchKey(ctx context.Context) (string, error) {
	source, _, err := d.files.Content(ctx, d.Resource, d.Spec.keyOrigin())
	if err != nil {
		return "", err
	}
	reader, err := d.files.Opener.Open(ctx, source)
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

// removeUnusedKeyrings removes the repository's own keyring once neither it nor any other source uses that.
func (d *draft) removeUnusedKeyrings(ctx context.Context, oldText string) error {
	for _, keyring := range []string{d.Spec.armouredKeyring(), d.Spec.binaryKeyring()} {
		wasUsed := strings.Contains(oldText, keyring)
		if !wasUsed || keyring == d.keyring {
			continue
		}
		shared, err := d.isUsedElsewhere(keyring)
		if err != nil || shared {
			return err
		}
		place, err := d.view.FindNoFollow("key", keyring)
		if err != nil {
			return err
		}
		if err := d.files.Remove(ctx, place); err != nil {
			return err
		}
	}
	return nil
}

// isUsedElsewhere reports whether any other file of sources names a keyring.
func (d *draft) isUsedElsewhere(keyring string) (bool, error) {
	system := d.view.System
	for _, path := range append(sourceFiles(system, ".sources", ".list"), apt.SourcesFile) {
		data, err := system.ReadFile(path)
		if tool.IgnoreNotExist(err) != nil {
			return false, err
		}
		if path != d.Spec.path() && strings.Contains(string(data), keyring) {
			return true, nil
		}
	}
	return false, nil
}
