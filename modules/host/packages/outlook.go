package packages

import (
	"bytes"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lossless"
)

// outlook is the system as the packages of one resource would leave it.
type outlook struct {
	// view is the system before them.
	view *tool.View
	// nodes holds what changes, by real path. It is nil for what goes.
	nodes map[string]*hostfs.Node
	// effects are those on accounts and units.
	effects []modules.Effect
	extent  modules.Extent
	// startsUnits is set if the scripts do.
	startsUnits bool

	// ownFolders holds, by package, the real paths of the folders in which its scripts are at home.
	ownFolders map[string][]string
	// settings are the shipped files whose bytes are at hand, and units holds those that are units, by name.
	settings []File
	units    map[string]File
}

func newOutlook(system *tool.System, env modules.Env) *outlook {
	return &outlook{
		view:       system.View(env),
		nodes:      map[string]*hostfs.Node{},
		extent:     modules.Extent{Complete: true},
		ownFolders: map[string][]string{},
		units:      map[string]File{},
	}
}

func pathEffect(path string, node *hostfs.Node) modules.Effect {
	if node == nil {
		return modules.Effect{Key: fileplan.Key(path), Gone: true}
	}
	return modules.Effect{Key: fileplan.Key(path), Value: lossless.JSON(node)}
}

// doubt puts a real path, and all below it, within the packages' reach.
func (o *outlook) doubt(path string) {
	o.extent.Keys = append(o.extent.Keys, fileplan.Key(path))
}

// spare takes the manager's sources out of the packages' reach. Scripts name them to migrate old ones,
// and a doubt there would be one of all later packages.
func (o *outlook) spare(sources []string) {
	o.extent.Keys = slices.DeleteFunc(o.extent.Keys, func(key string) bool {
		return slices.ContainsFunc(sources, func(source string) bool {
			return strings.HasPrefix(key+"/", fileplan.Key(o.view.System.Path(source)))
		})
	})
}

// nodeAt is what will be at a place, as far as the outlook has come.
func (o *outlook) nodeAt(place *hostfs.Place) *hostfs.Node {
	node, changes := o.nodes[place.Path]
	if changes {
		return node
	}
	return place.Node
}

// removeOld takes away the files of the installed version that the new one, if any, lacks.
func (o *outlook) removeOld(contents *Contents, purges bool) error {
	stays := map[string]bool{}
	for _, file := range contents.Files {
		stays[file.Path] = true
	}
	if !purges {
		for _, config := range contents.OldConfig {
			stays[config] = true
		}
	}
	// Backwards, so that a folder comes after what it holds.
	for _, old := range slices.Backward(contents.Old) {
		if stays[old] {
			continue
		}
		if err := o.remove(old, contents.Old); err != nil {
			return err
		}
	}
	return nil
}

// remove takes away a path of a package, among all its others. A folder goes only once it is empty, and a link that stands for one stays.
func (o *outlook) remove(old string, others []string) error {
	place, err := o.view.FindNoFollow("name", old)
	if err != nil || place.Node == nil {
		return err
	}
	isBelow := func(other string) bool { return strings.HasPrefix(other, old+"/") }
	if place.Node.Type == hostfs.Link && slices.ContainsFunc(others, isBelow) {
		return nil
	}
	if place.Node.Type != hostfs.Dir {
		o.nodes[place.Path] = nil
		return nil
	}
	names, err := o.view.Planner.View.List(place.Path, place.Node)
	stays := func(name string) bool {
		node, changes := o.nodes[place.Path+"/"+name]
		return !changes || node != nil
	}
	// Whether it goes depends on whether another package has it too.
	if err == nil && !slices.ContainsFunc(names, stays) {
		o.doubt(place.Path)
	}
	return nil
}

// ship adds the files of a package's new version.
func (o *outlook) ship(op Operation, contents *Contents) error {
	wasConfig := map[string]bool{}
	for _, config := range contents.OldConfig {
		wasConfig[config] = true
	}
	for _, file := range contents.Files {
		isFolder := file.Node.Type == hostfs.Dir
		place, err := o.view.Planner.Locate("name", o.view.System.Path(file.Path), isFolder, true)
		if err != nil {
			return err
		}
		o.addParents(place)
		switch {
		case isFolder:
			o.shipFolder(op, file, place)
			if contents.SetsFolders && place.Node.Is(hostfs.Dir) {
				o.setFolder(file.Node, place)
			}
		case wasConfig[file.Path]:
			// The manager replaces it only if nobody has changed it, nor removed it.
			if !hasBytes(place.Node, file.Node.Content.Bytes) {
				o.doubt(place.Path)
			}
		case !file.Config || place.Node == nil:
			o.shipFile(file, place)
		}
	}
	return nil
}

// hasBytes reports whether a node is a file on the disk that holds some data.
func hasBytes(node *hostfs.Node, data []byte) bool {
	if !node.Is(hostfs.File) || node.Content.File == "" || node.Content.Size != int64(len(data)) {
		return false
	}
	held, err := os.ReadFile(node.Content.File)
	return err == nil && bytes.Equal(held, data)
}

func (o *outlook) shipFolder(op Operation, file File, place *hostfs.Place) {
	isNew := place.Node == nil
	if isNew {
		o.nodes[place.Path] = file.Node
	}
	if isNew || strings.Contains(file.Path, "/"+familyOf(op.Name)) {
		o.ownFolders[op.Name] = append(o.ownFolders[op.Name], place.Path)
	}
}

// addParents adds the missing folders above a place, unless a package has shipped them.
func (o *outlook) addParents(place *hostfs.Place) {
	for _, missing := range place.Missing {
		if o.nodes[missing] == nil {
			o.nodes[missing] = &hostfs.Node{Type: hostfs.Dir, Mode: 0o755}
		}
	}
}

// setFolder gives a folder that is there the mode and the owner of a shipped one.
func (o *outlook) setFolder(shipped *hostfs.Node, place *hostfs.Place) {
	node := *place.Node
	node.Mode = shipped.Mode
	node.UID, node.Owner = shipped.UID, shipped.Owner
	node.GID, node.Group = shipped.GID, shipped.Group
	isSame := node.Mode == place.Node.Mode && node.UID == place.Node.UID && node.GID == place.Node.GID
	if !isSame {
		o.nodes[place.Path] = &node
	}
}

func (o *outlook) shipFile(file File, place *hostfs.Place) {
	o.nodes[place.Path] = file.Node
	if file.Node.Type != hostfs.File || !IsSettings(file.Path) {
		return
	}
	o.settings = append(o.settings, file)
	if isUnit(file.Path) {
		o.units[path.Base(file.Path)] = file
	}
}

func isUnit(file string) bool { return strings.HasSuffix(path.Dir(file), "/systemd/system") }

// familyOf is the name that a package shares with its kin, and with their folders: "postgresql" for postgresql-15.
func familyOf(name string) string {
	name = WithoutArch(name)
	end := strings.IndexAny(name[1:], "-.")
	if end < 0 {
		return name
	}
	return name[:end+1]
}
