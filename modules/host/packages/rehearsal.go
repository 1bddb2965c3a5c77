package packages

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/accounts"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lib/sandbox"
)

// rehearsal installs the pending packages of one run in its sandbox, in the order of the apply.
type rehearsal struct {
	box *sandbox.Sandbox
	// inside holds the pending effects on paths and accounts that the sandbox has, by key.
	inside map[string]string
	// newNames holds the users and the groups that were made inside, by space and by the id that they have there.
	newNames map[string]map[int]string
	// failed is set once an install has, which leaves the sandbox in no state for another.
	failed bool
}

func newRehearsal(box *sandbox.Sandbox) *rehearsal {
	return &rehearsal{box: box, inside: map[string]string{}, newNames: map[string]map[int]string{"user": {}, "group": {}}}
}

// correct replaces what an outlook has read from the packages by what their install does.
func (r *rehearsal) correct(ctx context.Context, manager Manager, env modules.Env, it *item, o *outlook) error {
	if r.failed {
		return errors.New("an earlier one has failed")
	}
	changes, err := r.install(ctx, manager, env, it)
	if err != nil {
		r.failed = true
		return err
	}
	o.forgetFiles()
	for _, change := range changes {
		if err := r.readAccounts(ctx, o, change); err != nil {
			return err
		}
	}
	for _, change := range changes {
		if err := r.addChange(ctx, o, change); err != nil {
			return err
		}
	}
	return nil
}

func (r *rehearsal) install(ctx context.Context, manager Manager, env modules.Env, it *item) ([]sandbox.Change, error) {
	if it.Step.Targets == nil {
		return nil, nil
	}
	progress.Report(progress.For(ctx, it.ID), "installing in the sandbox")
	if err := r.addPendingAccounts(ctx, env); err != nil {
		return nil, err
	}
	if err := r.box.Put(ctx, r.pendingFiles(env)); err != nil {
		return nil, err
	}
	request := Request{Options: it.Spec.options(), Targets: it.Step.Targets}
	if err := manager.Rehearse(ctx, env, request, it.Step.Operations); err != nil {
		return nil, err
	}
	return r.box.Changes()
}

// pendingFiles lists what other resources are to write before this install, and the sandbox lacks.
// It leaves out content that is not known yet, or would have to be fetched.
func (r *rehearsal) pendingFiles(env modules.Env) []sandbox.Change {
	latest := map[string]string{}
	for _, effect := range env.Pending.All() {
		if modules.IsPath(effect.Key) {
			latest[effect.Key] = string(effect.Value)
		}
	}
	overlay := fileplan.New(env).View.Overlay
	var changes []sandbox.Change
	for _, key := range slices.Sorted(maps.Keys(latest)) {
		value, isInside := r.inside[key]
		if isInside && value == latest[key] {
			continue
		}
		r.inside[key] = latest[key]
		path, _ := modules.PathOf(key)
		node, _ := overlay.Node(path)
		if !node.Is(hostfs.File) || tool.IsKnown(node) {
			changes = append(changes, sandbox.Change{Path: path, Node: node})
		}
	}
	return changes
}

// addPendingAccounts makes the users and the groups that other resources are to make before this install.
// The programs refuse one that is there already, which is as good.
func (r *rehearsal) addPendingAccounts(ctx context.Context, env modules.Env) error {
	for _, key := range slices.Concat(env.Pending.Children("group:"), env.Pending.Children("user:")) {
		effect, _ := env.Pending.Get(key)
		space, name, _ := strings.Cut(key, ":")
		var planned accounts.Planned
		_, isInside := r.inside[key]
		if isInside || json.Unmarshal(effect.Value, &planned) != nil {
			continue
		}
		r.inside[key] = ""
		argv := []string{space + "add", "--system"}
		if planned.ID != nil {
			argv = append(argv, fmt.Sprintf("--%sid=%d", space[:1], *planned.ID))
		}
		_, hasOwnGroup := env.Pending.Get("group:" + name)
		if space == "user" && (planned.Group != "" || hasOwnGroup) {
			argv = append(argv, "--gid="+cmp.Or(planned.Group, name))
		}
		if planned.Home != "" {
			argv = append(argv, "--home-dir="+planned.Home)
		}
		if _, err := r.box.Run(ctx, proc.Command{Argv: append(argv, "--", name), Dir: "/"}); err != nil {
			return err
		}
	}
	return nil
}

// accountFiles gives the key space of the entries of each file.
var accountFiles = map[string]string{"/etc/passwd": "user", "/etc/group": "group"}

// readAccounts makes the accounts pending that a change has added, if it is one to a file of them.
func (r *rehearsal) readAccounts(ctx context.Context, o *outlook, change sandbox.Change) error {
	const nameField, idField, homeField = 0, 2, 5
	space := accountFiles[change.Path]
	if space == "" || !change.Node.Is(hostfs.File) {
		return nil
	}
	var opener content.Opener
	data, err := opener.ReadAll(ctx, change.Node.Content)
	for line := range strings.Lines(string(data)) {
		fields := append(strings.Split(strings.TrimSpace(line), ":"), make([]string, homeField)...)
		id, notNumber := strconv.Atoi(fields[idField])
		live, lookUpErr := o.view.Accounts.PlannedID(ctx, space, space, fields[nameField])
		if notNumber != nil || (lookUpErr == nil && live != hostfs.PendingID) {
			continue
		}
		r.newNames[space][id] = fields[nameField]
		o.addAccount(ctx, space, fields[nameField], fileplan.Account{Home: fields[homeField]})
	}
	return err
}

// addChange gives an outlook one path. An account that is new may get another id in the apply, so it goes by its name.
func (r *rehearsal) addChange(ctx context.Context, o *outlook, change sandbox.Change) (err error) {
	node := change.Node
	if node != nil {
		node.Owner = r.newNames["user"][node.UID]
		if node.Owner != "" {
			node.UID = hostfs.PendingID
		}
		node.Group = r.newNames["group"][node.GID]
		if node.Group != "" {
			node.GID = hostfs.PendingID
		}
	}
	if node.Is(hostfs.File) && isUnit(change.Path) {
		var opener content.Opener
		node.Content.SHA256, err = opener.Sum(ctx, node.Content)
	}
	o.nodes[change.Path] = node
	effect := pathEffect(change.Path, node)
	r.inside[effect.Key] = string(effect.Value)
	return err
}

// forgetFiles drops all that an outlook has read of accounts and paths, but for those in /run, which a sandbox does not show.
// It is then complete, unless the install starts a program.
func (o *outlook) forgetFiles() {
	isShown := func(key string) bool { return modules.IsPath(key) && !strings.HasPrefix(key, fileplan.Key("/run/")) }
	maps.DeleteFunc(o.nodes, func(path string, _ *hostfs.Node) bool { return isShown(fileplan.Key(path)) })
	o.extent.Keys = slices.DeleteFunc(o.extent.Keys, isShown)
	o.extent.Folders = slices.DeleteFunc(o.extent.Folders, isShown)
	o.effects = slices.DeleteFunc(o.effects, func(effect modules.Effect) bool { return !strings.HasPrefix(effect.Key, tool.UnitSpace) })
	o.extent.Complete = !o.startsUnits
}
