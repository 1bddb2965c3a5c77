package packages

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/shellscan"
)

// homes are the folders in which software keeps a folder of its own name.
var homes = []string{"/etc", "/var/lib", "/var/log", "/var/cache", "/run"}

// readScripts finds what a package's scripts may change: each path that they name, and in its own folders each entry whose name they hold.
func (o *outlook) readScripts(op Operation, contents *Contents) {
	if !contents.Scripted {
		return
	}
	o.extent.Complete = false
	folders := o.ownFolders[op.Name]
	for _, home := range homes {
		folders = append(folders, o.view.System.Path(home+"/"+familyOf(op.Name)))
	}
	for _, folder := range folders {
		if contents.Opaque {
			o.doubt(folder)
		} else {
			o.extent.Folders = append(o.extent.Folders, fileplan.Key(folder+"/"))
		}
	}
	o.extent.Folders = append(o.extent.Folders, "user:", "group:", tool.UnitSpace, fileplan.Key(o.view.System.Path("/etc/alternatives")+"/"))
	o.extent.Names = append(o.extent.Names, contents.Script.Names()...)
	// A script often links a shipped file into the folder of those that are enabled.
	for _, file := range contents.Files {
		if strings.HasPrefix(file.Path, "/etc/") && file.Node.Type == hostfs.File {
			o.extent.Names = append(o.extent.Names, path.Base(file.Path))
		}
	}
	for _, named := range contents.Script.Paths("") {
		o.readNamed(named)
	}
	for _, call := range contents.Script.Calls {
		o.readRecursion(call)
		if slices.Contains([]string{"add-shell", "remove-shell"}, path.Base(call[0])) {
			o.readNamed("/etc/shells")
		}
	}
}

// addHelpers adds to the scripts of packages the shell scripts that they ship and that those run or read in.
func addHelpers(ctx context.Context, all []Contents) error {
	// shipped holds each file by its path, and a program by its name too.
	shipped := map[string]File{}
	for _, contents := range all {
		for _, file := range contents.Files {
			shipped[file.Path] = file
			if strings.HasSuffix(path.Dir(file.Path), "bin") {
				shipped[path.Base(file.Path)] = file
			}
		}
	}
	var opener content.Opener
	defer opener.Close()
	for i := range all {
		script := &all[i].Script
		read := map[string]bool{}
		// The calls grow on the way.
		for next := 0; next < len(script.Calls); next++ {
			call := script.Calls[next]
			isReadIn := call[0] == "." && len(call) > 1
			file := shipped[call[0]]
			if isReadIn {
				file = shipped[call[1]]
			}
			if !file.Node.Is(hostfs.File) || file.Node.Content.Size > maxHelperSize || read[file.Path] {
				continue
			}
			read[file.Path] = true
			text, err := opener.ReadAll(ctx, file.Node.Content)
			if err != nil {
				return err
			}
			if isReadIn || shellscan.IsShell(text) {
				helper, _ := shellscan.Parse(string(text), nil) // One that cannot be read names nothing.
				script.Add(helper)
			}
		}
	}
	return nil
}

// maxHelperSize is more than any such script has, and spares the reading of most compiled programs.
const maxHelperSize = 128 << 10

// readNamed takes a path that a script names. One that ends in "/" is the folder of a pattern.
func (o *outlook) readNamed(named string) {
	named, isPattern := strings.CutSuffix(named, "/")
	place, err := o.view.FindNoFollow("name", named)
	if err != nil {
		return // A script cannot reach it either.
	}
	node := o.nodeAt(place)
	isShipped := o.nodes[place.Path] != nil
	switch {
	case isPattern && isShipped:
		o.unsettleBelow(place.Path)
	case isShipped:
		node.Unsure = true
	case node == nil:
		o.doubt(place.Path)
	case node.Type != hostfs.Dir && node.Mode&0o111 == 0:
		o.doubt(place.Path)
	case node.Type == hostfs.Link && !o.leadsToProgramOrFolder(named):
		o.doubt(place.Path)
	}
}

// leadsToProgramOrFolder reports whether a link leads to something that a script names in order to use it.
func (o *outlook) leadsToProgramOrFolder(link string) bool {
	place, err := o.view.Find("name", link)
	return err == nil && place.Node != nil && place.Node.Mode&0o111 != 0
}

// readRecursion takes a call that may change the mode or the owner of whole trees.
func (o *outlook) readRecursion(call []string) {
	if !slices.Contains(call, "-R") && path.Base(call[0]) != "find" {
		return
	}
	script := shellscan.OfCall(call)
	changesAccess := slices.ContainsFunc(call, func(word string) bool { return word == "chown" || word == "chmod" || word == "chgrp" })
	if !changesAccess {
		return
	}
	for _, named := range script.Paths("") {
		place, err := o.view.Find("name", strings.TrimSuffix(named, "/"))
		if err == nil {
			o.unsettleBelow(place.Path)
		}
	}
}

func (o *outlook) unsettleBelow(folder string) {
	for shipped, node := range o.nodes {
		if node != nil && strings.HasPrefix(shipped, folder+"/") {
			node.Unsure = true
		}
	}
}
