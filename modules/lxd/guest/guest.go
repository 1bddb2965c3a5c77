// Package guest holds the kinds that work inside an instance: lxd.file, lxd.fetch and lxd.command. They reach its files
// over SFTP and run its programs through LXD, so the instance needs nothing of trueup's.
package guest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"

	"github.com/pkg/sftp"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lossless"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// guestFS is the file system of an instance, read through what is pending. It serves one resource, and connects only
// when it must.
type guestFS struct {
	client project.Client
	// instance is as pending work would leave it. In an apply it has only its name and its status.
	instance *project.Object
	opener   content.Opener
	// session and release are set while it is connected.
	session *sftp.Client
	release func()
	// nodes holds what has been read, by real path. A nil node does not exist.
	nodes map[string]*hostfs.Node
}

// newGuestFS gives the files of an instance. The caller closes them.
func newGuestFS(client project.Client, of *project.Object) *guestFS {
	return &guestFS{
		client:   client,
		instance: of,
		opener:   content.Opener{CacheDir: client.Env().CacheDir},
		nodes:    map[string]*hostfs.Node{},
	}
}

// key is that of one of the instance's files.
func (g *guestFS) key(name string) string { return g.client.FileKey(g.instance.Name, name) }

// unreadable reports whether the files cannot be read until pending work is done. A virtual machine shows them only
// while it runs.
func (g *guestFS) unreadable() bool {
	existsButStopped := g.instance.ToBeStarted && !g.instance.ToBeCreated
	return g.instance.ToBeMoved || (existsButStopped && g.instance.Type == project.VirtualMachine)
}

// mayStillChange reports whether the instance is still to be created or started, when it may well write to its own files.
func (g *guestFS) mayStillChange() bool { return g.instance.ToBeCreated || g.instance.ToBeStarted }

// close ends the session, if there is one. The next read begins another.
func (g *guestFS) close() {
	g.opener.Close()
	if g.session != nil {
		g.release()
		g.session = nil
	}
}

// connect gives the session, and begins it if there is none.
func (g *guestFS) connect(ctx context.Context) (*sftp.Client, error) {
	if g.session != nil {
		return g.session, nil
	}
	server, err := g.client.Open(ctx)
	if err != nil {
		return nil, err
	}
	err = retryUntilAgentRuns(ctx, g.client, g.instance.Name, func() (err error) {
		g.session, g.release, err = server.Files(ctx, g.instance.Name)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot reach the files of %s: %w", g.instance.Name, err)
	}
	return g.session, nil
}

// wrap says what could not be done to a file. A session fails in any way when its context ends, so that is told instead.
func (g *guestFS) wrap(ctx context.Context, verb, name string, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return fmt.Errorf("cannot %s %s in %s: %w", verb, name, g.instance.Name, err)
}

// lstat reads a real path, and gives nil if nothing is there. A live file's node has no Content. In an instance that
// is still to be created, only what is pending is known.
func (g *guestFS) lstat(ctx context.Context, name string) (*hostfs.Node, error) {
	if node, known := g.nodes[name]; known {
		return node, nil
	}
	node, err := g.readNode(ctx, name)
	if err != nil {
		return nil, err
	}
	g.nodes[name] = node
	return node, nil
}

func (g *guestFS) readNode(ctx context.Context, name string) (node *hostfs.Node, err error) {
	effect, touched := g.client.Pending(g.key(name))
	if touched && !effect.Gone {
		err = lossless.Unmarshal(effect.Value, &node)
		return node, err
	}
	if touched || g.instance.ToBeCreated {
		return nil, nil
	}
	session, err := g.connect(ctx)
	if err != nil {
		return nil, err
	}
	node, err = lstatLive(session, name)
	return node, g.wrap(ctx, "read", name, err)
}

func lstatLive(session *sftp.Client, name string) (*hostfs.Node, error) {
	info, err := session.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	stat := info.Sys().(*sftp.FileStat)
	node := &hostfs.Node{
		Type: hostfs.Special,
		Mode: stat.Mode & 0o7777,
		UID:  int(stat.UID),
		GID:  int(stat.GID),
		Size: info.Size(),
	}
	switch info.Mode().Type() {
	case 0:
		node.Type = hostfs.File
	case fs.ModeDir:
		node.Type = hostfs.Dir
	case fs.ModeSymlink:
		node.Type = hostfs.Link
		node.Target, err = session.ReadLink(name)
	}
	return node, err
}

// inClosedFolder reports whether a folder above a real path keeps others from reaching it.
func (g *guestFS) inClosedFolder(ctx context.Context, name string) (bool, error) {
	for dir := path.Dir(name); dir != "/"; dir = path.Dir(dir) {
		node, err := g.lstat(ctx, dir)
		if err != nil {
			return false, err
		}
		if node != nil && node.Mode&0o001 == 0 {
			return true, nil
		}
	}
	return false, nil
}

// open reads a live file at a real path.
func (g *guestFS) open(ctx context.Context, name string) (io.ReadCloser, error) {
	session, err := g.connect(ctx)
	if err != nil {
		return nil, err
	}
	file, err := session.Open(name)
	if err != nil {
		return nil, g.wrap(ctx, "read", name, err)
	}
	// Only WriteTo keeps several requests in flight.
	reader, writer := io.Pipe()
	go func() {
		_, err := file.WriteTo(writer)
		err = errors.Join(err, file.Close())
		writer.CloseWithError(g.wrap(ctx, "read", name, err))
	}()
	return reader, nil
}

// load gives a file's bytes if it is small, and else only their size and checksum. A pending file has its own content.
func (g *guestFS) load(ctx context.Context, name string, node *hostfs.Node) (*content.Content, error) {
	if node.Content != nil {
		return node.Content, nil
	}
	reader, err := g.open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	start, err := io.ReadAll(io.LimitReader(reader, modules.MaxDiffBytes+1))
	if err != nil {
		return nil, err
	}
	if len(start) <= modules.MaxDiffBytes {
		return content.Of(start), nil
	}
	sum, size, err := content.Hash(ctx, io.MultiReader(bytes.NewReader(start), reader))
	if err != nil {
		return nil, err
	}
	return &content.Content{File: name, Size: size, SHA256: sum}, nil
}
