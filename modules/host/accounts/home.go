package accounts

import (
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// predictHome tells later plans of the home that useradd makes, with the folders above it and the skeleton in it.
func (d *userDraft) predictHome(defaults *defaults) error {
	home, err := d.view.FindForWrite("home", d.after.Home)
	if err != nil || home.Node != nil {
		return err
	}
	if err := home.CheckWritable(); err != nil {
		return modules.Fail("home", "%v", err)
	}
	if d.Spec.Home == "" {
		d.show(modules.Added("home", d.after.Home))
	}
	for _, dir := range home.Missing {
		d.predictNode(dir, hostfs.Node{Type: hostfs.Dir, Mode: 0o755})
	}
	d.predictNode(home.Path, d.ownedCopy(&hostfs.Node{Type: hostfs.Dir, Mode: defaults.homeMode}))
	skeleton, err := d.view.Find("home", defaults.skeletonDir)
	if err != nil {
		return err
	}
	return d.predictCopy(skeleton, home.Path)
}

// predictCopy gives an effect to the copy of all that is below a folder.
func (d *userDraft) predictCopy(from *hostfs.Place, to string) error {
	return d.view.Children(from, func(name string, child *hostfs.Place) error {
		d.predictNode(to+"/"+name, d.ownedCopy(child.Node))
		return d.predictCopy(child, to+"/"+name)
	})
}

func (d *userDraft) predictNode(path string, node hostfs.Node) {
	d.addEffect(modules.Effect{Key: fileplan.Key(path), Value: modules.JSON(node)})
}

// ownedCopy is a copy of a node that belongs to the new user. It has names in place of the ids that are not known yet.
func (d *userDraft) ownedCopy(original *hostfs.Node) hostfs.Node {
	node := hostfs.Node{
		Type:    original.Type,
		Mode:    original.Mode,
		Target:  original.Target,
		Content: original.Content,
	}
	if d.after.ID != nil {
		node.UID = *d.after.ID
	} else {
		node.UID = hostfs.PendingID
		node.Owner = d.Spec.Name
	}
	if d.after.GID != nil {
		node.GID = *d.after.GID
	} else {
		node.GID = hostfs.PendingID
		node.Group = d.after.Group
	}
	return node
}
