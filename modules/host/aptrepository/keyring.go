package aptrepository

import (
	"context"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/packages/apt"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/content"
)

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
		key, err := packages.FetchKey(ctx, d.files, d.Resource, s.keyOrigin())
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
	case packages.IsArmoured(key):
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
