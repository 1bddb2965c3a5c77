package storage

import (
	"context"
	"encoding/binary"
	"encoding/json/v2"
	"errors"
	"strconv"

	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// format is what differs between the types of file system.
type format struct {
	// pkg brings its programs.
	pkg string
	// make is followed by labelFlag and the label, the options, and the device.
	make      []string
	labelFlag string
	// maxLabel is in bytes. mkfs would cut a longer label short.
	maxLabel int
	relabel  func(path, label string) []string
	// sizeFrom reads the size of the file system in its superblock. It is nil for a type that is not grown.
	sizeFrom func(head []byte) int64
}

func (f format) filled(head []byte) int64 {
	if f.sizeFrom == nil {
		return 0
	}
	return f.sizeFrom(head)
}

var formats = map[string]format{
	"ext2": extFormat("ext2"),
	"ext3": extFormat("ext3"),
	"ext4": extFormat("ext4"),
	"xfs": {
		pkg: "xfsprogs", make: []string{"mkfs.xfs", "-q"}, labelFlag: "-L", maxLabel: 12, sizeFrom: xfsSize,
		relabel: func(path, label string) []string { return []string{"xfs_admin", "-L", label, path} },
	},
	"btrfs": {
		pkg: "btrfs-progs", make: []string{"mkfs.btrfs", "-q"}, labelFlag: "-L", maxLabel: 255,
		relabel: func(path, label string) []string { return []string{"btrfs", "filesystem", "label", path, label} },
	},
	"vfat": {
		pkg: "dosfstools", make: []string{"mkfs.vfat"}, labelFlag: "-n", maxLabel: 11,
		relabel: func(path, label string) []string { return []string{"fatlabel", path, label} },
	},
	"swap": {
		pkg: "util-linux", make: []string{"mkswap"}, labelFlag: "-L", maxLabel: 15,
		relabel: func(path, label string) []string { return []string{"swaplabel", "-L", label, path} },
	},
}

func extFormat(name string) format {
	return format{
		pkg: "e2fsprogs", make: []string{"mkfs." + name, "-q"}, labelFlag: "-L", maxLabel: 16, sizeFrom: extSize,
		relabel: func(path, label string) []string { return []string{"e2label", path, label} },
	}
}

func extSize(head []byte) int64 {
	// The places of the superblock, and of its fields.
	const (
		superblock       = 1024
		blocksLow        = 0x4
		logBlockSize     = 0x18
		incompatFeatures = 0x60
		blocksHigh       = 0x150
	)
	const has64Bits = 0x80
	field := func(offset int) int64 { return int64(binary.LittleEndian.Uint32(head[superblock+offset:])) }
	blocks := field(blocksLow)
	if field(incompatFeatures)&has64Bits != 0 {
		blocks |= field(blocksHigh) << 32
	}
	return blocks * (1024 << field(logBlockSize))
}

// xfsSize may give too little for one that is mounted, whose superblock is written late.
func xfsSize(head []byte) int64 {
	blockSize := binary.BigEndian.Uint32(head[4:])
	blocks := binary.BigEndian.Uint64(head[8:])
	return int64(blockSize) * int64(blocks)
}

var xfsDataPattern = tool.Pattern(`(?m)^data\s*=\s*bsize=(\d+)\s+blocks=(\d+)`)

// mountedXFSSize asks the kernel.
func mountedXFSSize(ctx context.Context, system *tool.System, point string) (int64, error) {
	out, err := system.RunExplained(ctx, "xfs_growfs", proc.Command{Argv: []string{"xfs_growfs", "-n", point}})
	if err != nil {
		return 0, err
	}
	parts := xfsDataPattern().FindStringSubmatch(out)
	if parts == nil {
		return 0, errors.New("xfs_growfs does not tell the size of " + point)
	}
	blockSize, sizeErr := strconv.ParseInt(parts[1], 10, 64)
	blocks, countErr := strconv.ParseInt(parts[2], 10, 64)
	return blockSize * blocks, errors.Join(sizeErr, countErr)
}

// mountPoint gives a place where a device is mounted. It is empty if there is none.
func mountPoint(ctx context.Context, system *tool.System, path string) (string, error) {
	result, err := system.Try(ctx, proc.Command{Argv: []string{"findmnt", "--json", "--list", "--output", "TARGET", "--source", path}})
	if err != nil || len(result.Stdout) == 0 {
		return "", err
	}
	var document struct {
		Mounts []struct {
			Target string `json:"target"`
		} `json:"filesystems"`
	}
	if err := json.Unmarshal(result.Stdout, &document); err != nil || len(document.Mounts) == 0 {
		return "", err
	}
	return document.Mounts[0].Target, nil
}
