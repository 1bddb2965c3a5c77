package dnf

import (
	"context"
	"crypto"
	_ "crypto/md5" // Old packages have their files' digests in these two.
	_ "crypto/sha1"
	_ "crypto/sha256"
	_ "crypto/sha512"
	"encoding/hex"
	"io"
	"slices"

	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// settleConfiguration decides for each configuration file what rpm will: whether the one on the disk stays,
// and which copy is kept beside it.
func (in *inspection) settleConfiguration(ctx context.Context, old map[string]fileEntry, coming *manifest, contents *packages.Contents) error {
	var copies []packages.File
	var omitted []string
	for i := range contents.Files {
		file := &contents.Files[i]
		entry := coming.files[file.Path]
		if !entry.flags.has(configFile) || !file.Node.Is(hostfs.File) {
			continue
		}
		previous, wasShipped := old[file.Path]
		disk, isEdited, err := in.onDisk(ctx, file.Path, previous.digest, entry.digest)
		switch {
		case err != nil:
			return err
		case disk == nil && wasShipped && entry.flags.has(missingOK):
			omitted = append(omitted, file.Path)
		case !isEdited:
		case previous.digest == entry.digest:
			file.Config = true
		case entry.flags.has(noReplace):
			file.Config = true
			copies = append(copies, packages.File{Path: file.Path + ".rpmnew", Node: file.Node})
		case wasShipped:
			copies = append(copies, packages.File{Path: file.Path + ".rpmsave", Node: disk})
		default:
			copies = append(copies, packages.File{Path: file.Path + ".rpmorig", Node: disk})
		}
	}
	for _, path := range contents.Old {
		_, stays := coming.files[path]
		if stays || !old[path].flags.has(configFile) || old[path].digest == "" {
			continue
		}
		disk, isEdited, err := in.onDisk(ctx, path, old[path].digest)
		if err != nil {
			return err
		}
		if isEdited {
			copies = append(copies, packages.File{Path: path + ".rpmsave", Node: disk})
		}
	}
	isOmitted := func(file packages.File) bool { return slices.Contains(omitted, file.Path) }
	contents.Files = append(slices.DeleteFunc(contents.Files, isOmitted), copies...)
	return nil
}

// onDisk gives a copy of the node at a path, if there is one, and reports whether it is other than a file with one of some digests.
func (in *inspection) onDisk(ctx context.Context, path string, digests ...string) (node *hostfs.Node, isEdited bool, err error) {
	place, err := in.view.FindNoFollow("name", path)
	if err != nil || place.Node == nil {
		return nil, false, err
	}
	node = new(*place.Node)
	if !node.Is(hostfs.File) || node.Content.Unknown {
		return node, true, nil
	}
	for _, digest := range digests {
		matches, err := hasDigest(ctx, node.Content, digest)
		if err != nil || matches {
			return node, false, err
		}
	}
	return node, true, nil
}

// hasDigest tells the algorithm by the length of the digest.
func hasDigest(ctx context.Context, c *content.Content, digest string) (bool, error) {
	algorithms := []crypto.Hash{crypto.SHA256, crypto.MD5, crypto.SHA1, crypto.SHA384, crypto.SHA512}
	i := slices.IndexFunc(algorithms, func(algorithm crypto.Hash) bool { return hex.EncodedLen(algorithm.Size()) == len(digest) })
	if i < 0 {
		return false, nil
	}
	if algorithms[i] == crypto.SHA256 && c.SHA256 != "" {
		return c.SHA256 == digest, nil
	}
	var opener content.Opener
	defer opener.Close()
	reader, err := opener.Open(ctx, c)
	if err != nil {
		return false, err
	}
	defer reader.Close()
	hash := algorithms[i].New()
	_, err = io.Copy(hash, reader)
	return hex.EncodeToString(hash.Sum(nil)) == digest, err
}
