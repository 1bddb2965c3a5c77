package fileplan

import (
	"fmt"

	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// Past these sizes a backup is a hard link to the old file, which costs neither time nor new space. Below them it is a
// copy, which has a checksum, and which a program that still has the file open cannot change.
const (
	maxCopy         = 32 << 20
	maxResourceCopy = 128 << 20
)

// backups is what a draft will have kept.
type backups struct {
	// small counts the bytes of the ordinary copies, and large those of files that no link can reach.
	small, large int64
	// lost lists the devices, pipes and sockets, of which nothing is kept.
	lost []string
}

// planBackup decides how what an operation destroys is kept, and fails if it cannot be.
func (d *Draft) planBackup(op *hostfs.Op, old *hostfs.Node) error {
	if op.Destroys() && old.Type == hostfs.Special {
		d.backups.lost = append(d.backups.lost, op.Path)
	}
	if !op.Destroys() || old.Type != hostfs.File {
		return nil
	}
	if err := old.CheckReadable(); err != nil {
		return err
	}
	size := old.Content.Size
	if size <= maxCopy && d.backups.small+size <= maxResourceCopy {
		d.backups.small += size
		return nil
	}
	op.KeepByLink = true
	device, free := hostfs.RoomIn(d.env.StateDir)
	linkable := old.Device == device && old.Links <= 1
	if old.Inode == 0 || linkable {
		return nil
	}
	d.backups.large += size
	// A backup must not fill the disk that the system's own state is on.
	if d.backups.large > free/2 {
		return fmt.Errorf("with %s it takes %d MiB, more than half of what is free in %s; make room there, or remove the file by hand",
			op.Path, d.backups.large>>20, d.env.StateDir)
	}
	return nil
}

func (d *Draft) noteBackups() {
	lost := d.backups.lost
	if len(lost) == 0 {
		return
	}
	what := lost[0]
	if len(lost) > 1 {
		what += fmt.Sprintf(" and %d more", len(lost)-1)
	}
	d.Note("no copy is kept of " + what + ": a backup takes no device, pipe or socket")
}
