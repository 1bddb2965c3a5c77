package tool

import (
	"context"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// maxFile is the size up to which one of the system's files is read.
const maxFile = 64 << 20

func notSmallFile(path string) error {
	return fmt.Errorf("%s is not a regular file of up to 64 MiB", path)
}

// IsFile reports whether a path leads to a regular file. cron and apt pass over all else in their folders.
func IsFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// ReadFile is os.ReadFile, but refuses a FIFO, a device or a huge file, which would hang the run or fill the memory.
func ReadFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFile {
		return nil, notSmallFile(path)
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxFile))
}

// Read is ReadFile for a place that holds something, as pending work would leave it.
func Read(ctx context.Context, d *fileplan.Draft, place *hostfs.Place) ([]byte, error) {
	if place.Node.Type != hostfs.File || place.Node.Content.Size > maxFile {
		return nil, notSmallFile(place.Path)
	}
	return d.Opener.ReadAll(ctx, place.Node.Content)
}

// IsKnown reports whether a node is a file whose content a plan can read.
func IsKnown(node *hostfs.Node) bool {
	return node != nil && node.Type == hostfs.File && !node.Content.Unknown && node.Content.URL == ""
}

// Settings gives the text of one of the system's files, as pending work would leave it.
// It is empty if there is no such file, or if its content is still to come.
func Settings(ctx context.Context, d *fileplan.Draft, path string) (string, error) {
	place, err := d.Locate("name", path, true, true)
	if err != nil || !IsKnown(place.Node) {
		return "", err
	}
	data, err := Read(ctx, d, place)
	return string(data), err
}
