package unpack

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
)

// Limits bound what an archive may unpack to.
type Limits struct {
	Bytes   int64
	Entries int
}

// Extract unpacks an archive into an empty folder of trueup's own. Nothing lands
// outside it, and no link leads out of it. Files are 0644, or 0755 if they were executable.
func Extract(archive, dir string, limits Limits) error {
	reader, err := Open(archive)
	if err != nil {
		return err
	}
	defer reader.Close()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close() //nolint:errcheck // it is only a handle
	left := &io.LimitedReader{R: reader, N: limits.Bytes + 1}
	var links []string
	for count := 0; ; count++ {
		entry, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return checkLinks(root, links)
		}
		if err != nil {
			return err
		}
		if count >= limits.Entries {
			return fmt.Errorf("it has more than %d entries, which is the limit", limits.Entries)
		}
		if err := put(root, entry, left); err != nil {
			return err
		}
		// A hard link may be another name of a symbolic one.
		if entry.Mode.Type() == fs.ModeSymlink || entry.SameAs != "" {
			links = append(links, entry.Name)
		}
		if left.N == 0 {
			return fmt.Errorf("it unpacks to more than %d MiB, which is the limit", limits.Bytes>>20)
		}
	}
}

// checkLinks follows each link, once all are there. A target that reads as local can still lead outside by way of another link.
func checkLinks(root *os.Root, links []string) error {
	for _, name := range links {
		_, err := root.Stat(name)
		leadsNowhere := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP)
		if err != nil && !leadsNowhere {
			return fmt.Errorf("the link %q leads outside the folder", name)
		}
	}
	return nil
}

func put(root *os.Root, entry Entry, content io.Reader) error {
	if err := root.MkdirAll(path.Dir(entry.Name), 0o755); err != nil {
		return err
	}
	switch {
	case entry.Mode.IsDir():
		return root.MkdirAll(entry.Name, 0o755)
	case entry.SameAs != "":
		return root.Link(entry.SameAs, entry.Name)
	case entry.Mode.Type() == fs.ModeSymlink:
		if path.IsAbs(entry.Target) || !filepath.IsLocal(path.Join(path.Dir(entry.Name), entry.Target)) {
			return fmt.Errorf("the link %q leads outside the folder", entry.Name)
		}
		return root.Symlink(entry.Target, entry.Name)
	}
	mode := fs.FileMode(0o644)
	if entry.Mode&0o100 != 0 {
		mode = 0o755
	}
	f, err := root.OpenFile(entry.Name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close())
}
