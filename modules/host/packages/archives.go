package packages

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/unpack"
)

// NodeOf describes an entry of a package's file, but for its content.
func NodeOf(entry unpack.Entry) *hostfs.Node {
	node := &hostfs.Node{Type: hostfs.File, Mode: uint32(entry.Mode.Perm()), UID: entry.UID, GID: entry.GID, Target: entry.Target}
	for flag, bit := range map[fs.FileMode]uint32{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000} {
		if entry.Mode&flag != 0 {
			node.Mode |= bit
		}
	}
	switch entry.Mode.Type() {
	case fs.ModeDir:
		node.Type = hostfs.Dir
	case fs.ModeSymlink:
		node.Type = hostfs.Link
	}
	return node
}

// ReadContent reads an entry of a package's file. If it is to be kept and is small enough for a diff, the result holds its bytes, and otherwise its place.
func ReadContent(entry io.Reader, inArchive content.Content, keep bool) (*content.Content, error) {
	hash := sha256.New()
	var start []byte
	var err error
	if keep {
		start, err = io.ReadAll(io.TeeReader(io.LimitReader(entry, modules.MaxDiffBytes), hash))
	}
	if err != nil {
		return nil, err
	}
	rest, err := io.Copy(hash, entry)
	found := &inArchive
	if keep && rest == 0 {
		found = content.Of(start)
	}
	found.Size = int64(len(start)) + rest
	found.SHA256 = hex.EncodeToString(hash.Sum(nil))
	return found, err
}

// DropOlder removes the entries of a folder of the cache that are past an age. What it cannot remove does no harm.
func DropOlder(dir string, age time.Duration) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) > age {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}
