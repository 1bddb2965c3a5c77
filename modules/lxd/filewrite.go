package lxd

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/pkg/sftp"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

// fileOp puts New in place of Old. Either may be nil, and a file is written only if New has Content.
type fileOp struct {
	Path string       `json:"path"`
	Old  *hostfs.Node `json:"old,omitzero"`
	New  *hostfs.Node `json:"new,omitzero"`
	// Parent is set for a folder that another resource may be making too.
	Parent bool `json:"parent,omitzero"`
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

func applyFile(ctx context.Context, at site, spec *fileSpec, ops *[]fileOp) (modules.Outputs, error) {
	g := at.guest(&object{Name: spec.Instance})
	defer g.close()
	client, err := g.connect(ctx)
	if err != nil {
		return nil, modules.Untouched(err)
	}
	for _, op := range *ops {
		if err := op.apply(ctx, g, client); err != nil {
			return nil, g.fail(ctx, "write", op.Path, err)
		}
	}
	return nil, nil
}

func (op fileOp) apply(ctx context.Context, g *guest, client *sftp.Client) error {
	switch {
	case op.New == nil:
		return client.Remove(op.Path)
	case op.replaces():
		return op.replace(ctx, g, client)
	case op.Old == nil:
		if err := client.Mkdir(op.Path); err != nil {
			if info, statErr := client.Lstat(op.Path); statErr != nil || !info.IsDir() {
				return err
			} else if op.Parent {
				return nil
			}
		}
	}
	// Both calls follow links, so what the plan saw must still be there.
	if info, err := client.Lstat(op.Path); err != nil || info.Mode().Type() == fs.ModeSymlink {
		return errors.Join(err, errors.New("it was replaced after it was read"))
	}
	return g.grant(ctx, op.Path, op.New)
}

// grant sets the mode last, since a change of owner clears the set-id bits.
func (g *guest) grant(ctx context.Context, name string, node *hostfs.Node) error {
	if err := g.client.Chown(name, node.UID, node.GID); err != nil {
		return err
	}
	if err := g.client.Chmod(name, fs.FileMode(node.Mode)); err != nil || node.Mode&0o7000 == 0 {
		return err
	}
	// The SFTP server of some versions drops the set-id and sticky bits.
	if info, err := g.client.Lstat(name); err != nil || info.Sys().(*sftp.FileStat).Mode&0o7777 == node.Mode {
		return err
	}
	server, err := g.open(ctx)
	if err != nil {
		return err
	}
	mode := fileplan.ModeText(node.Mode)
	chmod := lxdconn.Command{Argv: []string{"chmod", mode, name}}
	if !utf8.ValidString(name) { // the arguments travel as JSON
		chmod = lxdconn.Command{Argv: []string{"xargs", "-0", "chmod", mode}, Stdin: strings.NewReader(name)}
	}
	code, err := server.Exec(ctx, g.instance.Name, chmod)
	if err != nil || code != 0 {
		return fmt.Errorf("this LXD can set the mode %s only through chmod in the running instance: %w", mode, cmp.Or(err, fmt.Errorf("it exited with %d", code)))
	}
	return nil
}

// replace builds a file or a link in a closed folder beside its place, and renames it there. So nobody
// sees it half written, or can open it before it has its mode, which SFTP cannot set at creation.
func (op fileOp) replace(ctx context.Context, g *guest, client *sftp.Client) (err error) {
	staged := op.stagedPath()
	dir := path.Dir(staged)
	if client.Mkdir(dir) != nil { // a run that was killed may have left it
		if info, err := client.Lstat(dir); err == nil && info.IsDir() {
			_ = client.Remove(staged) // if it stays, so does the folder, and that is the error
		}
		_ = client.Remove(dir) // likewise
		if err := client.Mkdir(dir); err != nil {
			return err
		}
	}
	defer func() {
		if err != nil {
			_ = client.Remove(staged) // it may not have come so far
		}
		err = errors.Join(err, client.RemoveDirectory(dir))
	}()
	if err := client.Chmod(dir, 0o700); err != nil {
		return err
	}
	if op.New.Type == hostfs.Link {
		err = client.Symlink(op.New.Target, staged)
	} else {
		err = op.fill(ctx, g, client, staged)
	}
	if err != nil {
		return err
	}
	if err := client.PosixRename(staged, op.Path); err != nil {
		return fmt.Errorf("%w (a file that is mounted into the instance cannot be replaced; change its source on the host)", err)
	}
	return nil
}

func (op fileOp) fill(ctx context.Context, g *guest, client *sftp.Client, staged string) error {
	r, err := g.opener.Open(ctx, op.New.Content)
	if err != nil {
		return err
	}
	defer r.Close()
	file, err := client.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	_, err = progress.Copy(ctx, file, r, "writing", op.New.Content.Size)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	return g.grant(ctx, staged, op.New)
}
