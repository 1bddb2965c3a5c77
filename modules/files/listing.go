package files

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/trueup-dev/trueup/modules/lib/cache"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/lossless"
	"github.com/trueup-dev/trueup/modules/lib/unpack"
)

const maxArchiveEntries = 500_000

// listed is an entry of an archive. A file has its size and checksum.
type listed struct {
	unpack.Entry
	Size   int64  `json:",omitzero"`
	SHA256 string `json:",omitempty"`
}

// listArchive gives the entries of an archive. They are kept by its checksum, which is far quicker to get than they are.
func listArchive(ctx context.Context, opener *content.Opener, archive *content.Content) ([]listed, error) {
	file, err := opener.Path(ctx, archive)
	if err != nil {
		return nil, err
	}
	before, err := os.Stat(file)
	if err != nil {
		return nil, err
	}
	sum, err := opener.Sum(ctx, archive)
	if err != nil {
		return nil, err
	}
	kept := filepath.Join(opener.CacheDir, "listings", sum)
	var listing []listed
	if err := lossless.Unmarshal([]byte(cache.GetSealed(kept)), &listing); err == nil {
		return listing, nil
	}
	listing, err = readEntries(ctx, file)
	if err != nil {
		return nil, err
	}
	if opener.CacheDir != "" && isUnchanged(file, before) {
		_ = cache.PutSealed(kept, lossless.JSON(listing)) // the next run reads the archive again
	}
	return listing, nil
}

func isUnchanged(file string, before os.FileInfo) bool {
	now, err := os.Stat(file)
	if err != nil {
		return false
	}
	return os.SameFile(before, now) && now.Size() == before.Size() && now.ModTime().Equal(before.ModTime())
}

func readEntries(ctx context.Context, file string) ([]listed, error) {
	reader, err := unpack.Open(file)
	if err != nil {
		return nil, err
	}
	var listing []listed
	err = reader.Each(func(entry unpack.Entry) (err error) {
		if len(listing) == maxArchiveEntries {
			return errors.New("it has more than 500,000 entries, which is the limit")
		}
		next := listed{Entry: entry}
		if entry.SameAs == "" && entry.Mode.IsRegular() {
			next.SHA256, next.Size, err = content.Hash(ctx, reader)
		}
		listing = append(listing, next)
		return err
	})
	return listing, err
}
