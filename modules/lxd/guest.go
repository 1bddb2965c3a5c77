package lxd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/pkg/sftp"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lossless"
)

// guest is the file system of an instance, read through what is pending. It serves one resource, and connects when it must.
type guest struct {
	site
	instance *object
	opener   content.Opener
	client   *sftp.Client
	release  func()
	nodes    map[string]*hostfs.Node
}

func (at site) guest(instance *object) *guest {
	return &guest{site: at, instance: instance, opener: content.Opener{CacheDir: at.env.CacheDir}, nodes: map[string]*hostfs.Node{}}
}

// fileKey is a place in the tree of an instance's files. Its effect holds a hostfs.Node.
func (at site) fileKey(instance, name string) string {
	return at.filesKey(instance) + path.Clean(name)
}

// filesKey starts the key of each of an instance's files.
func (at site) filesKey(instance string) string {
	return "lxd-file:" + at.qualify(instance, true) + ":"
}

// unreadable reports whether the files cannot be read until pending work is done. A virtual machine shows them only while it runs.
func (g *guest) unreadable() bool {
	return g.instance.Elsewhere || !g.instance.New && g.instance.Starts && g.instance.Type == virtualMachine
}

// close ends the session, if there is one. The next read begins another.
func (g *guest) close() {
	g.opener.Close()
	if g.client != nil {
		g.release()
		g.client = nil
	}
}

func (g *guest) connect(ctx context.Context) (*sftp.Client, error) {
	if g.client != nil {
		return g.client, nil
	}
	server, err := g.open(ctx)
	if err != nil {
		return nil, err
	}
	err = g.throughAgent(ctx, g.instance.Name, func() (err error) {
		g.client, g.release, err = server.Files(ctx, g.instance.Name)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot reach the files of %s: %w", g.instance.Name, err)
	}
	return g.client, nil
}

func (g *guest) fail(ctx context.Context, verb, name string, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return fmt.Errorf("cannot %s %s in %s: %w", verb, name, g.instance.Name, err)
}

// lstat reads a real path. A live file's node has no Content. In an instance that is still to be created, only what is pending is known.
func (g *guest) lstat(ctx context.Context, name string) (node *hostfs.Node, err error) {
	if node, known := g.nodes[name]; known {
		return node, nil
	}
	if planned, touched := g.env.Pending.Get(g.fileKey(g.instance.Name, name)); touched || g.instance.New {
		if touched && !planned.Gone {
			err = lossless.Unmarshal(planned.Value, &node)
		}
		return node, err
	}
	client, err := g.connect(ctx)
	if err != nil {
		return nil, err
	}
	info, err := client.Lstat(name)
	if err == nil {
		stat := info.Sys().(*sftp.FileStat)
		node = &hostfs.Node{Type: hostfs.Special, Mode: stat.Mode & 0o7777, UID: int(stat.UID), GID: int(stat.GID), Size: info.Size()}
		switch info.Mode().Type() {
		case 0:
			node.Type = hostfs.File
		case fs.ModeDir:
			node.Type = hostfs.Dir
		case fs.ModeSymlink:
			node.Type = hostfs.Link
			node.Target, err = client.ReadLink(name)
		}
	} else if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	g.nodes[name] = node
	return node, g.fail(ctx, "read", name, err)
}

// enclosed reports whether a folder above a real path keeps others from reaching it.
func (g *guest) enclosed(ctx context.Context, name string) (bool, error) {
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

// spot is a real path in a guest.
type spot struct {
	path string
	// node is nil if nothing is there.
	node *hostfs.Node
	// missing are the folders above it that do not exist, topmost first.
	missing []string
	// blocker is what is above it and is no folder.
	blocker string
	// misled is a link of an ordinary user's that led to a place which is not that user's.
	misled string
}

// resolve follows the links in an absolute path, the last element too if follow is set.
func (g *guest) resolve(ctx context.Context, name string, follow bool) (spot, error) {
	s := spot{path: "/", node: &hostfs.Node{Type: hostfs.Dir, Mode: 0o755}}
	owner, links := 0, map[string]int{} // the owner of the last thing that exists; the links followed, with theirs
	rest := strings.Split(name, "/")
	for hops := 0; len(rest) > 0; {
		part := rest[0]
		if rest = rest[1:]; part == "" || part == "." {
			continue
		}
		if s.node == nil && s.blocker == "" {
			s.missing = append(s.missing, s.path)
		} else if s.node != nil && s.node.Type != hostfs.Dir {
			s.blocker = s.path
		}
		parent := s
		if s.path, s.node = path.Join(s.path, part), nil; s.blocker != "" {
			continue
		}
		var err error
		if s.node, err = g.lstat(ctx, s.path); err != nil {
			return s, err
		}
		if s.node == nil {
			continue
		}
		if s.missing = nil; s.node.Type != hostfs.Link || len(rest) == 0 && !follow {
			owner = s.node.UID
			continue
		}
		if hops++; hops > 40 {
			return s, fmt.Errorf("%s in %s leads through too many links", name, g.instance.Name)
		}
		links[s.path], rest = s.node.UID, append(strings.Split(s.node.Target, "/"), rest...)
		if absolute := path.IsAbs(s.node.Target); absolute {
			s.path, s.node, owner = "/", &hostfs.Node{Type: hostfs.Dir, Mode: 0o755}, 0
		} else {
			s.path, s.node = parent.path, parent.node
		}
	}
	for link, uid := range links {
		if uid != 0 && uid != owner {
			s.misled = max(s.misled, link)
		}
	}
	return s, nil
}

// trusted fails if a user of the instance has pointed a link at what is not theirs, to have it written or read out with root's power.
func (s spot) trusted(field string) error {
	if s.misled != "" {
		return modules.Fail(field, "%s is an ordinary user's link to %s, which is not that user's; name that path itself if it is meant", s.misled, s.path)
	}
	return nil
}

// stream opens a file, live or pending.
func (g *guest) stream(ctx context.Context, name string, node *hostfs.Node) (io.ReadCloser, error) {
	if node.Content != nil {
		return g.opener.Open(ctx, node.Content)
	}
	client, err := g.connect(ctx)
	if err != nil {
		return nil, err
	}
	file, err := client.Open(name)
	if err != nil {
		return nil, g.fail(ctx, "read", name, err)
	}
	// Only WriteTo keeps several requests in flight.
	r, w := io.Pipe()
	go func() {
		_, err := file.WriteTo(w)
		w.CloseWithError(g.fail(ctx, "read", name, errors.Join(err, file.Close())))
	}()
	return r, nil
}

// load gives a file's bytes if it is small, and else only their size and checksum.
func (g *guest) load(ctx context.Context, name string, node *hostfs.Node) (*content.Content, error) {
	if node.Content != nil {
		return node.Content, nil
	}
	r, err := g.stream(ctx, name, node)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	start, err := io.ReadAll(io.LimitReader(r, modules.MaxDiffBytes+1))
	if err != nil || len(start) <= modules.MaxDiffBytes {
		return content.Of(start), err
	}
	sum, size, err := content.Hash(ctx, io.MultiReader(strings.NewReader(string(start)), r))
	return &content.Content{File: name, Size: size, SHA256: sum}, err
}
