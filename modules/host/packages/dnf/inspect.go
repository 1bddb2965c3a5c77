package dnf

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/unpack"
)

// inspection reads the operations of one resource.
type inspection struct {
	view *tool.View
	db   *database
	// installed holds the manifests of the installed builds that share a name with an operation, by that name.
	installed map[string]map[build]*manifest
	omitsDocs bool
}

// Inspect reads the files of the builds that come, and what rpm's database has of those that go.
func (m *Manager) Inspect(ctx context.Context, env modules.Env, _ packages.Options, operations []packages.Operation) ([]packages.Contents, error) {
	in, err := m.newInspection(ctx, env, operations)
	if err != nil {
		return nil, err
	}
	archives, err := m.fetch(ctx, env, in.db, operations)
	if err != nil {
		return nil, err
	}
	all := make([]packages.Contents, len(operations))
	errs := make([]error, len(operations))
	parallel.Each(len(operations), runtime.GOMAXPROCS(0), func(i int) {
		op := operations[i]
		if err := in.read(ctx, op, archives[op.Name], &all[i]); err != nil {
			errs[i] = fmt.Errorf("cannot read the package %s: %w", op.Name, err)
		}
	})
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	return all, readUnits(ctx, in.view, operations, all)
}

func (m *Manager) newInspection(ctx context.Context, env modules.Env, operations []packages.Operation) (*inspection, error) {
	s, err := m.readSettings(ctx, env)
	if err != nil {
		return nil, err
	}
	db, err := m.readDatabase(ctx)
	if err != nil {
		return nil, err
	}
	in := &inspection{view: m.system.View(env), db: db, installed: map[string]map[build]*manifest{}, omitsDocs: s.omitsDocs()}
	for _, op := range operations {
		in.installed[packages.WithoutArch(op.Name)] = map[build]*manifest{}
	}
	var kin []string
	for b := range db.provides {
		if in.installed[b.name] != nil {
			kin = append(kin, b.String())
		}
	}
	manifests, err := m.installedManifests(ctx, kin)
	for b, found := range manifests {
		in.installed[b.name][b] = found
	}
	return in, err
}

// read fills in the contents of an operation. archive is empty if nothing comes.
func (in *inspection) read(ctx context.Context, op packages.Operation, archive string, contents *packages.Contents) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	old := in.readOutgoing(op, contents)
	coming := &manifest{}
	if archive != "" {
		header, err := unpack.ReadRPMHeader(archive)
		if err != nil {
			return err
		}
		coming = manifestOf(header)
		contents.Files, err = in.readFiles(archive, coming)
		if err != nil {
			return err
		}
	}
	addScripts(contents, coming.scripts)
	contents.SetsFolders = true
	maps.DeleteFunc(old, func(path string, entry fileEntry) bool {
		return coming.files[path].flags.has(ghostFile) || (entry.flags.has(ghostFile) && entry.flags.has(configFile))
	})
	contents.Old = lists.SortedKeys(old)
	err := in.settleConfiguration(ctx, old, coming, contents)
	slices.SortFunc(contents.Files, func(a, b packages.File) int { return strings.Compare(a.Path, b.Path) })
	return err
}

// readOutgoing adds the scripts of the builds that go, and gives their files, less those of any build of the same name that stays.
func (in *inspection) readOutgoing(op packages.Operation, contents *packages.Contents) map[string]fileEntry {
	files := map[string]fileEntry{}
	var staying []*manifest
	for b, found := range in.installed[packages.WithoutArch(op.Name)] {
		if !slices.Contains(in.db.outgoing(op), b) {
			staying = append(staying, found)
			continue
		}
		maps.Copy(files, found.files)
		addScripts(contents, found.scripts)
	}
	for _, found := range staying {
		for path := range found.files {
			delete(files, path)
		}
	}
	return files
}

// outgoing lists the installed builds that an operation takes away.
func (db *database) outgoing(op packages.Operation) []build {
	return slices.DeleteFunc(slices.Clone(db.builds[op.Name]), func(b build) bool {
		return b == incoming(op) || slices.Contains(op.Others, b.version)
	})
}

func (in *inspection) readFiles(archive string, listed *manifest) ([]packages.File, error) {
	reader, err := unpack.Open(archive)
	if err != nil {
		return nil, err
	}
	var files []packages.File
	contents := map[string]*content.Content{}
	number := 0
	err = reader.Each(func(entry unpack.Entry) (err error) {
		number++
		path := "/" + entry.Name
		header := listed.files[path]
		node := nodeOf(entry, header)
		switch {
		case entry.SameAs != "":
			node.Content = contents[entry.SameAs]
		case entry.Mode.IsRegular():
			inArchive := content.Content{Archive: &content.Content{File: archive}, Entry: number, Shipped: true}
			node.Content, err = packages.ReadContent(reader, inArchive, header.flags.has(configFile) || keepsBytes(path))
			contents[entry.Name] = node.Content
		}
		isOmitted := in.omitsDocs && header.flags.has(docFile)
		if entry.Name != "." && !isOmitted {
			files = append(files, packages.File{Path: path, Node: node})
		}
		return err
	})
	return files, err
}

func keepsBytes(path string) bool { return packages.IsSettings(path) || isPreset(path) }

// nodeOf leaves the ids of an owner and a group other than root to be looked up, since rpm has only their names.
func nodeOf(entry unpack.Entry, header fileEntry) *hostfs.Node {
	node := packages.NodeOf(entry)
	if header.owner != "root" && header.owner != "" {
		node.UID = hostfs.PendingID
		node.Owner = header.owner
	}
	if header.group != "root" && header.group != "" {
		node.GID = hostfs.PendingID
		node.Group = header.group
	}
	return node
}
