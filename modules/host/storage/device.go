package storage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/fstab"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// device is a block device or an image. It is also the value of an effect on fstab.DeviceKey.
type device struct {
	Size int64 `json:"size"`
	// Holds is the type of its signature or its partition table, or unknownData. It is empty for a blank one.
	Holds string `json:"holds,omitempty"`
	Label string `json:"label,omitempty"`
	// Filled is how much of it the file system takes up, or 0 if that is not known.
	Filled int64 `json:"filled,omitzero"`
	// IsNew is set if it is still to be made.
	IsNew bool `json:"is_new,omitzero"`
}

const (
	unknownData    = "unknown"
	physicalVolume = "LVM2_member"
	// headSize is how much lvcreate clears of a new volume. The superblocks of ext and xfs lie within it.
	headSize = 4096
)

// deviceEffect tells later plans how a device will be.
func deviceEffect(path string, d device) modules.Effect {
	return modules.Effect{Key: fstab.DeviceKey(path), Value: modules.JSON(d)}
}

// prober reads devices for one call of a kind. It is safe for concurrent use.
type prober struct {
	system  *tool.System
	pending *modules.Pending
	// expected are the paths that will be asked for, so that one blkid serves all.
	expected []string

	once  sync.Once
	known map[string]map[string]string
}

// read gives a device as pending work leaves it. One that will not be there is a missing prerequisite of a field.
func (p *prober) read(ctx context.Context, field, path string) (device, error) {
	missing := modules.Lacks(field, fstab.DeviceKey(path), "the device "+path)
	after, isPending, err := pendingValue[device](p.pending, fstab.DeviceKey(path))
	switch {
	case err != nil:
		return device{}, err
	case after != nil:
		return *after, nil
	case isPending:
		return device{}, missing
	}
	size, head, err := readHead(p.system, path)
	if errors.Is(err, fs.ErrNotExist) {
		return device{}, missing
	}
	if err != nil {
		return device{}, modules.Fail(field, "%v", err)
	}
	tags, err := p.tags(ctx, path)
	if err != nil {
		return device{}, err
	}
	d := device{Size: size, Holds: cmp.Or(tags["TYPE"], tags["PTTYPE"]), Label: tags["LABEL"]}
	if d.Holds == "" && bytes.Count(head, []byte{0}) != len(head) {
		d.Holds = unknownData
	}
	d.Filled = formats[d.Holds].filled(head)
	return d, nil
}

func readHead(system *tool.System, path string) (size int64, head []byte, err error) {
	info, err := system.Stat(path)
	if err != nil {
		return 0, nil, err
	}
	if !info.Mode().IsRegular() && info.Mode().Type() != fs.ModeDevice {
		return 0, nil, errors.New(path + " is neither a block device nor an image")
	}
	file, err := os.Open(system.Path(path))
	if err != nil {
		return 0, nil, err
	}
	defer file.Close()
	head = make([]byte, headSize)
	_, err = file.ReadAt(head, 0)
	if errors.Is(err, io.EOF) {
		return 0, nil, errors.New(path + " is too small to hold anything")
	}
	if err != nil {
		return 0, nil, err
	}
	size, err = file.Seek(0, io.SeekEnd)
	return size, head, err
}

// tags gives what blkid finds on a device itself, past any cache.
func (p *prober) tags(ctx context.Context, path string) (map[string]string, error) {
	p.once.Do(func() {
		if len(p.expected) > 1 {
			// blkid stops at the first that is blank or faulty. The rest are then asked for one by one.
			p.known, _ = p.probe(ctx, p.expected...)
		}
	})
	if tags, ok := p.known[path]; ok {
		return tags, nil
	}
	found, err := p.probe(ctx, path)
	return found[path], err
}

func (p *prober) probe(ctx context.Context, paths ...string) (map[string]map[string]string, error) {
	const foundNothing = 2
	result, err := p.system.Try(ctx, proc.Command{Argv: append([]string{"blkid", "-p", "-d", "-o", "export"}, paths...)})
	isBlank := result.ExitCode == foundNothing && len(result.Stderr) == 0
	switch {
	case err != nil:
		return nil, err
	case result.ExitCode != 0 && !isBlank:
		return nil, tool.Refused("blkid", result)
	}
	return fstab.ParseBlkid(string(result.Stdout)), nil
}

// isBusy reports whether the kernel has claimed a device: for a mount, for swap, or for another device.
func isBusy(system *tool.System, path string) bool {
	file, err := os.OpenFile(system.Path(path), os.O_RDONLY|syscall.O_EXCL, 0)
	if err == nil {
		file.Close()
	}
	return errors.Is(err, syscall.EBUSY)
}

// clear plans that a device is blank, if `overwrite` permits what that takes.
func (s *step) clear(o *tool.Outline, field, path string, d device, overwrite []string) error {
	if d.Holds != "" && !slices.Contains(overwrite, d.Holds) {
		what := strings.Replace(d.Holds, unknownData, "data of no known type", 1)
		return modules.Fail(field, "%s holds %s, so it is left alone; if that is not needed, declare `overwrite: %s`", path, what, d.Holds)
	}
	if s.Holds == nil {
		s.Holds = map[string]string{}
	}
	s.Holds[path] = d.Holds
	if d.Holds != "" {
		o.Show("destroys on "+path, d.Holds, "")
		s.run("wipefs", "--all", path)
	}
	return nil
}
