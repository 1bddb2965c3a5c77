package guest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"github.com/pkg/sftp"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// fileOp puts New in place of Old. Either may be nil, and a file is written only if New has Content.
type fileOp struct {
	Path string       `json:"path"`
	Old  *hostfs.Node `json:"old,omitzero"`
	New  *hostfs.Node `json:"new,omitzero"`
	// Parent is set for a folder that another resource may be making too.
	Parent bool `json:"parent,omitzero"`
	// Inherits is set if new content is to get the extended attributes of the old.
	Inherits bool `json:"inherits,omitzero"`
}

// replaces reports whether the operation builds a file or a link, and renames it into place.
func (op fileOp) replaces() bool {
	return op.New != nil && (op.New.Type == hostfs.Link || op.New.Content != nil)
}

// stagedPath is where that is built: in a folder of its own, beside its place.
func (op fileOp) stagedPath() string {
	dir := fmt.Sprintf(".%.8x%s", sha256.Sum256([]byte(op.Path)), durable.TempSuffix)
	return path.Join(path.Dir(op.Path), dir, "new")
}

// fileWriter changes the files of an instance that it is connected to.
type fileWriter struct {
	*guestFS
	// lacksCopier is set once the instance is known to have no cp that copies attributes.
	lacksCopier bool
}

func applyFile(ctx context.Context, client project.Client, spec *fileSpec, ops *[]fileOp) (modules.Outputs, error) {
	w := &fileWriter{guestFS: newGuestFS(client, &project.Object{Name: spec.Instance})}
	defer w.close()
	if _, err := w.connect(ctx); err != nil {
		return nil, modules.Untouched(err)
	}
	for _, op := range *ops {
		if err := w.apply(ctx, op); err != nil {
			return nil, w.wrap(ctx, "write", op.Path, err)
		}
	}
	return nil, nil
}

func (w *fileWriter) apply(ctx context.Context, op fileOp) error {
	switch {
	case op.New == nil:
		return w.session.Remove(op.Path)
	case op.replaces():
		return w.replace(ctx, op)
	case op.Old == nil:
		return w.makeFolder(ctx, op)
	}
	return w.setAccessInPlace(ctx, op)
}

func (w *fileWriter) isFolder(name string) bool {
	info, err := w.session.Lstat(name)
	return err == nil && info.IsDir()
}

// makeFolder accepts a folder that has appeared since the plan. If it is only a parent, it then stays as it is.
func (w *fileWriter) makeFolder(ctx context.Context, op fileOp) error {
	if err := w.session.Mkdir(op.Path); err != nil {
		if !w.isFolder(op.Path) {
			return err
		}
		if op.Parent {
			return nil
		}
	}
	return w.setAccessInPlace(ctx, op)
}

// setAccessInPlace requires that no link has taken the place of what the plan saw, since SFTP would follow it.
func (w *fileWriter) setAccessInPlace(ctx context.Context, op fileOp) error {
	info, err := w.session.Lstat(op.Path)
	if err != nil || info.Mode().Type() == fs.ModeSymlink {
		return errors.Join(err, errors.New("it was replaced after it was read"))
	}
	// A chown clears the set-id bits and the capabilities, even if it changes nothing.
	stat := info.Sys().(*sftp.FileStat)
	keepsOwner := int(stat.UID) == op.New.UID && int(stat.GID) == op.New.GID
	if !keepsOwner {
		if err := w.session.Chown(op.Path, op.New.UID, op.New.GID); err != nil {
			return err
		}
	}
	return w.setMode(ctx, op.Path, op.New)
}

func (w *fileWriter) setMode(ctx context.Context, name string, node *hostfs.Node) error {
	if err := w.session.Chmod(name, fs.FileMode(node.Mode)); err != nil {
		return err
	}
	if node.Mode&specialBits == 0 {
		return nil
	}
	// The SFTP server of some versions drops those bits.
	info, err := w.session.Lstat(name)
	if err != nil {
		return err
	}
	if info.Sys().(*sftp.FileStat).Mode&0o7777 == node.Mode {
		return nil
	}
	return w.runChmod(ctx, name, fileplan.ModeText(node.Mode))
}

func (w *fileWriter) runChmod(ctx context.Context, name, mode string) error {
	failure, err := w.runOnFiles(ctx, []string{"chmod", mode}, name)
	if failure != "" {
		err = errors.New(failure)
	}
	if err != nil {
		return fmt.Errorf("this LXD can set the mode %s only through chmod in the running instance: %w", mode, err)
	}
	return nil
}

// replace builds a file or a link in a closed folder beside its place, and renames it there. So nobody sees it half
// written, or can open it before it has its mode, which SFTP cannot set at creation.
func (w *fileWriter) replace(ctx context.Context, op fileOp) error {
	staged := op.stagedPath()
	if err := w.makeStagingFolder(staged); err != nil {
		return err
	}
	err := w.stageAndRename(ctx, op, staged)
	if err != nil {
		_ = w.session.Remove(staged) // it may not have come so far
	}
	return errors.Join(err, w.session.RemoveDirectory(path.Dir(staged)))
}

// makeStagingFolder makes the folder above a staged path, in place of any that a killed run has left.
func (w *fileWriter) makeStagingFolder(staged string) error {
	dir := path.Dir(staged)
	if err := w.session.Mkdir(dir); err == nil {
		return nil
	}
	// If either of these stays, the second Mkdir fails.
	if w.isFolder(dir) {
		_ = w.session.Remove(staged)
	}
	_ = w.session.Remove(dir)
	return w.session.Mkdir(dir)
}

func (w *fileWriter) stageAndRename(ctx context.Context, op fileOp, staged string) error {
	if err := w.session.Chmod(path.Dir(staged), 0o700); err != nil {
		return err
	}
	if err := w.stage(ctx, op, staged); err != nil {
		return err
	}
	if err := w.session.PosixRename(staged, op.Path); err != nil {
		return fmt.Errorf("%w (a file that is mounted into the instance cannot be replaced; change its source on the host)", err)
	}
	return nil
}

func (w *fileWriter) stage(ctx context.Context, op fileOp, staged string) error {
	node := op.New
	if node.Type == hostfs.Link {
		return w.session.Symlink(node.Target, staged)
	}
	reader, err := w.opener.Open(ctx, node.Content)
	if err != nil {
		return err
	}
	defer reader.Close()
	file, err := w.session.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	_, err = progress.Copy(ctx, file, reader, "writing", node.Content.Size)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	// A change of owner clears capabilities, and the old ACL brings the old mode.
	if err := w.session.Chown(staged, node.UID, node.GID); err != nil {
		return err
	}
	if op.Inherits {
		if err := w.copyAttributes(ctx, op.Path, staged); err != nil {
			return err
		}
	}
	return w.setMode(ctx, staged, node)
}
