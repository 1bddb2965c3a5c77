package apt

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/cache"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/unpack"
)

// listing is what a package's file holds.
type listing struct {
	Files []packages.File `json:"files"`
	// Control holds its scripts and lists, by name.
	Control map[string][]byte `json:"control"`
}

func listingPath(deb string) string { return deb + ".json" }

// listingOf reads a package's file, once.
func listingOf(deb string) (listing, error) {
	known := cache.Get[listing](listingPath(deb))
	if known.Control != nil {
		return known, nil
	}
	control, err := readControl(deb)
	if err != nil {
		return listing{}, err
	}
	files, err := readFiles(deb, strings.Split(string(control["conffiles"]), "\n"))
	if err != nil {
		return listing{}, err
	}
	known = listing{Files: files, Control: control}
	_ = cache.Put(listingPath(deb), known) // It only saves time.
	return known, nil
}

// eachEntry visits the entries of an archive that has just been opened, and closes it.
func eachEntry(archive *unpack.Reader, visit func(entry unpack.Entry) error) error {
	defer archive.Close()
	for {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := visit(entry); err != nil {
			return err
		}
	}
}

func readControl(deb string) (map[string][]byte, error) {
	archive, err := unpack.OpenControl(deb)
	if err != nil {
		return nil, err
	}
	control := map[string][]byte{}
	return control, eachEntry(archive, func(entry unpack.Entry) (err error) {
		if entry.Name == "conffiles" || slices.Contains(installScripts, entry.Name) {
			control[entry.Name], err = io.ReadAll(io.LimitReader(archive, tool.MaxFileSize))
		}
		return err
	})
}

func readFiles(deb string, conffiles []string) ([]packages.File, error) {
	archive, err := unpack.Open(deb)
	if err != nil {
		return nil, err
	}
	var files []packages.File
	contents := map[string]*content.Content{}
	number := 0
	err = eachEntry(archive, func(entry unpack.Entry) (err error) {
		number++
		file := packages.File{Path: "/" + entry.Name, Node: nodeOf(entry)}
		file.Config = slices.Contains(conffiles, file.Path)
		switch {
		case entry.Name == ".":
			return nil
		case entry.SameAs != "":
			file.Node.Content = contents[entry.SameAs]
		case file.Node.Type == hostfs.File:
			inArchive := content.Content{Archive: &content.Content{File: deb}, Entry: number, Shipped: true}
			file.Node.Content, err = readContent(archive, inArchive, file.Config || packages.IsSettings(file.Path))
			contents[entry.Name] = file.Node.Content
		}
		files = append(files, file)
		return err
	})
	return files, err
}

func nodeOf(entry unpack.Entry) *hostfs.Node {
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

// readContent reads an entry. If it is to be kept and is small enough for a diff, the result holds its bytes, and otherwise its place.
func readContent(entry io.Reader, inArchive content.Content, keep bool) (*content.Content, error) {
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
