package lxd

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/canonical/lxd/shared"
	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/cache"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

// fingerprintOf hashes an image's files. Those are large, so the result is kept for as long as their inodes stay unchanged.
func fingerprintOf(ctx context.Context, cacheDir string, files []*content.Content) (string, error) {
	if len(files) == 1 && files[0].SHA256 != "" {
		return files[0].SHA256, nil
	}
	opener := content.Opener{CacheDir: cacheDir}
	defer opener.Close()
	var readers []io.Reader
	var size int64
	names, stamp, onDisk := "", "", true
	for _, file := range files {
		if file.URL != "" {
			return "", content.ErrUnknown // a plan downloads nothing
		}
		r, err := opener.Open(ctx, file)
		if err != nil {
			return "", err
		}
		defer r.Close()
		readers, size, names = append(readers, r), size+file.Size, names+file.File+"\x00"
		var st unix.Stat_t
		onDisk = onDisk && unix.Stat(file.File, &st) == nil
		stamp += fmt.Sprintln(st.Dev, st.Ino, st.Size, st.Mtim.Nano(), st.Ctim.Nano())
	}
	// A small file is hashed every time: it could be rewritten within one tick of the clock.
	memorable := onDisk && size > 8<<20
	record := filepath.Join(cacheDir, "lxd-fingerprints", fmt.Sprintf("%x", sha256.Sum256([]byte(names))))
	if kept, same := strings.CutPrefix(cache.Get[string](record), stamp); memorable && same && len(kept) == 64 && isFingerprint(kept) {
		return kept, nil
	}
	hash := sha256.New()
	if _, err := progress.Copy(ctx, hash, io.MultiReader(readers...), "reading", size); err != nil {
		return "", err
	}
	fingerprint := hex.EncodeToString(hash.Sum(nil))
	if memorable {
		_ = cache.Put(record, stamp+fingerprint) // without it the next run hashes again
	}
	return fingerprint, nil
}

// requireArchive fails if the offer is a file of this host that LXD could not unpack.
func (o *offer) requireArchive(ctx context.Context, at site) error {
	if o.Files == nil || o.Files[0].File == "" || o.Files[0].URL != "" {
		return nil
	}
	opener := content.Opener{CacheDir: at.env.CacheDir}
	defer opener.Close()
	r, err := opener.Open(ctx, o.Files[0])
	if err != nil {
		return err
	}
	defer r.Close()
	if _, _, _, err := shared.DetectCompressionFile(r); err != nil { //nolint:dogsled // only the verdict is wanted
		return modules.Fail("source.file", "%s is no archive; give the tarball of an image, as `lxc image export` writes it", o.Files[0].File)
	}
	return nil
}
