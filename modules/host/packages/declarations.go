package packages

import (
	"cmp"
	"context"
	"path"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// readDeclarations adds the accounts of the shipped sysusers.d, and then the folders of the shipped tmpfiles.d.
func (o *outlook) readDeclarations(ctx context.Context) error {
	for _, fields := range o.declarationsIn("sysusers.d") {
		o.declareAccount(ctx, fields[0], fields[1])
	}
	for _, fields := range o.declarationsIn("tmpfiles.d") {
		if err := o.declarePath(ctx, fields); err != nil {
			return err
		}
	}
	return nil
}

// declarationsIn gives the lines of the shipped files in a folder of some name, each as at least five fields. "-" is an empty one.
func (o *outlook) declarationsIn(folder string) [][]string {
	var all [][]string
	for _, file := range o.settings {
		if path.Base(path.Dir(file.Path)) != folder {
			continue
		}
		for line := range strings.Lines(string(file.Node.Content.Bytes)) {
			fields := strings.Fields(line)
			if len(fields) >= 2 && fields[0][0] != '#' {
				all = append(all, append(fields, "-", "-", "-"))
			}
		}
	}
	return all
}

func (o *outlook) declareAccount(ctx context.Context, lineType, name string) {
	switch strings.TrimSuffix(lineType, "!") {
	case "u":
		o.addAccount(ctx, "user", name, fileplan.Account{})
		o.addAccount(ctx, "group", name, fileplan.Account{})
	case "g":
		o.addAccount(ctx, "group", name, fileplan.Account{})
	case "m":
		o.extent.Keys = append(o.extent.Keys, "user:"+name)
	}
}

// addAccount makes a "user" or a "group" pending, unless it is there. Only that it will exist is known, so a resource that manages it is in doubt.
func (o *outlook) addAccount(ctx context.Context, space, name string, known fileplan.Account) {
	_, err := o.view.Accounts.PlannedID(ctx, space, space, name)
	if err == nil {
		return
	}
	o.effects = append(o.effects, modules.Effect{Key: space + ":" + name, Value: modules.JSON(known)})
	o.extent.Keys = append(o.extent.Keys, space+":"+name)
}

// declarePath takes a line of tmpfiles.d: its type, path, mode, user and group.
func (o *outlook) declarePath(ctx context.Context, fields []string) error {
	lineType, name := fields[0], fields[1]
	onlyCleans := strings.ContainsAny(lineType[:1], "xXe")
	if onlyCleans || !path.IsAbs(name) || strings.ContainsAny(name, "%*?[") {
		return nil
	}
	place, err := o.view.FindNoFollow("name", path.Clean(name))
	if err != nil {
		return err
	}
	mode, isPlain := plainMode(fields[2])
	makesFolder := lineType == "d" || lineType == "D"
	if !isPlain || !makesFolder || place.Node != nil {
		o.doubt(place.Path)
		return nil
	}
	o.addParents(place)
	node := &hostfs.Node{Type: hostfs.Dir, Mode: mode}
	node.UID, node.Owner = o.ownerOf(ctx, "user", fields[3])
	node.GID, node.Group = o.ownerOf(ctx, "group", fields[4])
	o.nodes[place.Path] = node
	return nil
}

// plainMode reads the mode of a folder in tmpfiles.d, unless a prefix makes that depend on what is there.
func plainMode(field string) (mode uint32, ok bool) {
	number, err := strconv.ParseUint(cmp.Or(strings.TrimPrefix(field, "-"), "755"), 8, 12)
	return uint32(number), err == nil
}

// resolveOwners gives ids to the owners and groups that packages only name.
// An account that is neither there nor foreseen may be made in a way that cannot be read, or else root takes its place.
func (o *outlook) resolveOwners(ctx context.Context, all []Contents) {
	made := map[string]bool{}
	for _, effect := range o.effects {
		made[effect.Key] = true
	}
	isUnknown := func(space, name string) bool {
		_, isPending := o.view.Pending.Get(space + ":" + name)
		return name != "" && !isPending && !made[space+":"+name]
	}
	for _, contents := range all {
		for _, file := range contents.Files {
			node := o.shippedNode(file)
			if node == nil {
				continue
			}
			if node.Owner != "" {
				node.UID, node.Owner = o.ownerOf(ctx, "user", node.Owner)
			}
			if node.Group != "" {
				node.GID, node.Group = o.ownerOf(ctx, "group", node.Group)
			}
			node.Unsure = node.Unsure || isUnknown("user", node.Owner) || isUnknown("group", node.Group)
		}
	}
}

// shippedNode gives the outlook's node for a file whose package names its owner or group. It is nil for any other.
func (o *outlook) shippedNode(file File) *hostfs.Node {
	if file.Node.Owner == "" && file.Node.Group == "" {
		return nil
	}
	place, err := o.view.Planner.Locate("name", o.view.System.Path(file.Path), file.Node.Type == hostfs.Dir, true)
	if err != nil {
		return nil
	}
	return o.nodes[place.Path]
}

// ownerOf gives the id of a "user" or a "group" in a node, and its name if that id is still to be chosen.
func (o *outlook) ownerOf(ctx context.Context, space, name string) (int, string) {
	if name == "-" {
		return 0, ""
	}
	id, err := o.view.Accounts.PlannedID(ctx, space, space, name)
	if err != nil || id == hostfs.PendingID {
		return hostfs.PendingID, name
	}
	return id, ""
}
