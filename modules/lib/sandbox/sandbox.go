// Package sandbox runs programs in a throwaway overlay of this host, and lists what they change.
//
// Each call starts this executable again as the init process of new namespaces, where it mounts the overlays, does
// one job and exits. Only files last between calls, and nothing is ever mounted on the host.
//
// Programs inside can read all that root can. /run starts empty, and keeps its files without listing them as changes.
// In a user namespace, renaming a folder of the host fails with EXDEV, as it does between file systems.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// Change is what a path holds now. Node is nil if that is nothing.
type Change struct {
	Path string
	Node *hostfs.Node
}

// Sandbox is an overlay of the host. It is not safe for concurrent use.
type Sandbox struct {
	// CacheDir is where Put keeps downloads. By default they go with the sandbox.
	CacheDir string

	layout layout
	// lock keeps other runs from clearing the folder away.
	lock *os.File
	// known is the state that the caller has been told of, or has made with Put.
	known snapshot
}

// New prepares an overlay of the host whose changes go into a fresh private folder below dir, and clears away what
// killed runs have left there. It fails where the isolation cannot be set up. The program must have called Init.
func New(ctx context.Context, dir string) (*Sandbox, error) {
	s := &Sandbox{known: snapshot{}}
	if err := s.prepare(ctx, dir); err != nil {
		return nil, fmt.Errorf("cannot set up a sandbox: %w", errors.Join(err, s.Close()))
	}
	return s, nil
}

func (s *Sandbox) prepare(ctx context.Context, dir string) (err error) {
	if err := checkSupport(); err != nil {
		return err
	}
	s.lock, err = claimFolder(dir)
	if err != nil {
		return err
	}
	s.layout, err = newLayout(s.lock.Name())
	if err != nil {
		return err
	}
	s.CacheDir = filepath.Join(s.layout.Folder, "downloads")
	// An empty job shows whether this host allows the isolation.
	_, err = s.call(ctx, request{})
	return err
}

// Run runs a program inside, with the contract of proc.Run. Changes to files accumulate from one call
// to the next. No process outlives the call or this process, whatever command.Orphaned says.
func (s *Sandbox) Run(ctx context.Context, command proc.Command) (proc.Result, error) {
	program := command.Argv[0]
	if ctx.Err() != nil {
		return proc.Result{}, &proc.StartError{Program: program, Err: context.Cause(ctx)}
	}
	command.Orphaned = 0
	workDir, _ := os.Getwd() // Without one, the program starts in the root.
	answer, err := s.call(ctx, request{Command: &command, WorkDir: workDir})
	if answer.NotStarted {
		return proc.Result{}, &proc.StartError{Program: program, Err: err}
	}
	return answer.Result, err
}

// Put makes files, folders and links inside, or removes them with all that they hold, in order. Missing parents are
// made. None of it shows in Changes. A pending owner or group is looked up inside, and is root if it is not there.
func (s *Sandbox) Put(ctx context.Context, changes []Change) error {
	if s.lock == nil {
		return errClosed
	}
	defer os.RemoveAll(s.layout.staging()) //nolint:errcheck // Close removes it too.
	staged, err := s.stage(ctx, changes)
	if err != nil {
		return err
	}
	before, err := s.layout.scan()
	if err != nil {
		return err
	}
	_, putErr := s.call(ctx, request{Changes: staged})
	after, err := s.layout.scan()
	if err != nil {
		return errors.Join(putErr, err)
	}
	for _, change := range difference(before, after) {
		s.known[change.Path] = change.entry
	}
	return putErr
}

// Changes lists, parents first, what the programs have changed since the last call. Paths are real and absolute, and
// each entry of a removed folder is listed too. A file's Content.File is a copy that lasts until Close.
// Inode is zero, except that a folder that is also one on the host has the host's.
func (s *Sandbox) Changes() ([]Change, error) {
	if s.lock == nil {
		return nil, errClosed
	}
	now, err := s.layout.scan()
	if err != nil {
		return nil, err
	}
	var changes []Change
	for _, change := range difference(s.known, now) {
		node, err := s.export(change.entry)
		if err != nil {
			return nil, fmt.Errorf("cannot keep the sandbox's %s: %w", change.Path, err)
		}
		changes = append(changes, Change{Path: change.Path, Node: node})
	}
	s.known = now
	return changes, nil
}

// export gives the node of an entry in a form that later calls leave intact.
func (s *Sandbox) export(e entry) (*hostfs.Node, error) {
	if e.inside == nil {
		return nil, nil
	}
	node := *e.inside
	node.Inode = 0
	node.Device = 0
	node.Links = 0
	if node.Is(hostfs.Dir) && e.host.Is(hostfs.Dir) {
		node.Inode = e.host.Inode
		node.Device = e.host.Device
	}
	if !node.Is(hostfs.File) {
		return &node, nil
	}
	var opener content.Opener
	kept, err := copyInto(context.Background(), s.layout.copies(), &opener, node.Content)
	node.Content = kept
	return &node, err
}

var errClosed = errors.New("the sandbox is closed")

// Close removes the sandbox's folder. A second call does nothing.
func (s *Sandbox) Close() error {
	if s.lock == nil {
		return nil
	}
	lock := s.lock
	s.lock = nil
	defer lock.Close()
	return os.RemoveAll(lock.Name())
}
