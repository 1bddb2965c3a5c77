package image

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules/lib/cache"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// minCachedBytes is the size above which a fingerprint is cached. A small file is hashed every time, since it could be
// rewritten within one tick of the clock.
const minCachedBytes = 8 << 20

func isWholeFingerprint(text string) bool {
	return len(text) == 2*sha256.Size && project.IsFingerprint(text)
}

// fingerprintOf hashes an image's files. Those are large, so the result is cached while their inodes stay unchanged.
func fingerprintOf(ctx context.Context, cacheDir string, files []*content.Content) (string, error) {
	if len(files) == 1 && files[0].SHA256 != "" {
		return files[0].SHA256, nil
	}
	opener := content.Opener{CacheDir: cacheDir}
	defer opener.Close()
	var readers []io.Reader
	var size int64
	for _, file := range files {
		if file.URL != "" {
			return "", content.ErrUnknown // a plan downloads nothing
		}
		reader, err := opener.Open(ctx, file)
		if err != nil {
			return "", err
		}
		defer reader.Close()
		readers = append(readers, reader)
		size += file.Size
	}

	stamp, onDisk := inodeStamp(files)
	cacheable := onDisk && size > minCachedBytes
	record := fingerprintRecord(cacheDir, files)
	if cacheable {
		cached, unchanged := strings.CutPrefix(cache.Get[string](record), stamp)
		if unchanged && isWholeFingerprint(cached) {
			return cached, nil
		}
	}
	hash := sha256.New()
	if _, err := progress.Copy(ctx, hash, io.MultiReader(readers...), "reading", size); err != nil {
		return "", err
	}
	fingerprint := hex.EncodeToString(hash.Sum(nil))
	if cacheable {
		_ = cache.Put(record, stamp+fingerprint) // without it the next run hashes again
	}
	return fingerprint, nil
}

// inodeStamp is text that changes whenever one of the files does. There is none unless all are on the disk.
func inodeStamp(files []*content.Content) (stamp string, onDisk bool) {
	for _, file := range files {
		var stat unix.Stat_t
		if err := unix.Stat(file.File, &stat); err != nil {
			return "", false
		}
		stamp += fmt.Sprintln(stat.Dev, stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano())
	}
	return stamp, true
}

// fingerprintRecord is the path at which the fingerprint of some files is cached.
func fingerprintRecord(cacheDir string, files []*content.Content) string {
	names := ""
	for _, file := range files {
		names += file.File + "\x00"
	}
	return filepath.Join(cacheDir, "lxd-fingerprints", fmt.Sprintf("%x", sha256.Sum256([]byte(names))))
}
