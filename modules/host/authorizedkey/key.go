package authorizedkey

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/accounts"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

type keySpec struct {
	User      string        `json:"user"`
	State     modules.State `json:"state,omitempty"`
	Key       tool.List     `json:"key"`
	Options   *tool.List    `json:"options,omitzero"`
	Exclusive bool          `json:"exclusive,omitzero"`
}

type (
	keyItem  = modules.Item[keySpec, fileplan.Step]
	keyBatch = modules.Batch[keySpec, fileplan.Step]
)

// Kind is the authorized_key kind.
func Kind() modules.Kind {
	return modules.Define(modules.Definition[keySpec, fileplan.Step]{
		Info:  modules.Info{Name: "authorized_key", Schema: schemas.Of("authorized_key")},
		Check: checkKeys, Plan: planKeys, Apply: fileplan.ApplyEach[keySpec], Export: exportKeys,
	})
}

// keysOf is the key of a user's file, and keyPrefix starts that of each key in it.
func keysOf(user string) string    { return "authorized_keys:" + user }
func keyPrefix(user string) string { return "authorized_key:" + user + " " }

// keys parses the declared keys. Each item is text in the format of authorized_keys, so it may hold several, and comments.
func (s *keySpec) keys() ([]keyLine, *modules.Failure) {
	options, err := renderOptions(*cmp.Or(s.Options, &tool.List{}))
	if err := cmp.Or(err, checkOptions(options)); err != nil {
		return nil, modules.Fail("options", "%v", err)
	}
	var keys []keyLine
	for i, text := range s.Key {
		lines := strings.Split(strings.TrimRight(text, "\r\n"), "\n")
		for j, line := range lines {
			if isRemark(line) {
				continue
			}
			where := fmt.Sprintf("key %d", i+1)
			if len(lines) > 1 {
				where = fmt.Sprintf("line %d of %s", j+1, where)
			}
			key, failure := s.parseDeclared(line, where)
			if failure != nil {
				return nil, failure
			}
			key.options += options
			keys = append(keys, key)
		}
	}
	// An empty file or variable must not pass for the wish to have no keys.
	if len(keys) == 0 && len(s.Key) > 0 {
		return nil, modules.Fail("key", "the text holds no key; if none is meant, write `key: []`")
	}
	return keys, nil
}

func (s *keySpec) parseDeclared(line, where string) (keyLine, *modules.Failure) {
	key, ok := parseKey(line)
	switch {
	case !tool.OneLine(strings.TrimSpace(line)):
		return key, modules.Fail("key", "%s holds a control character", where)
	case !ok:
		return key, modules.Fail("key", "%s is not a whole public key, such as the line in id_ed25519.pub; for a file's, write ${{ readFile('PATH') }}", where)
	case key.options != "" && s.Options != nil:
		return key, modules.Fail("options", "%s has options in front of it already", where)
	}
	if err := checkOptions(key.options); err != nil && !s.State.Absent() {
		return key, modules.Fail("key", "%s: %v", where, err)
	}
	return key, nil
}

func checkKeys(it *keyItem) modules.Checked {
	s := &it.Spec
	c := modules.Checked{Object: keysOf(s.User), Shared: true, Absent: s.State.Absent(), Needs: []string{"user:" + s.User}}
	accounts.CheckName(&c, "user", s.User)
	keys, failure := s.keys()
	if failure != nil {
		c.Problems = append(c.Problems, *failure)
	}
	for _, key := range keys {
		c.Provides = append(c.Provides, keyPrefix(s.User)+key.fingerprint)
	}
	// Only the user database knows the home, but a declared folder is most likely in the usual one.
	home := "/home/" + s.User
	if s.User == "root" {
		home = "/root"
	}
	c.Prefers, c.Spares = []string{fileplan.Key(home + "/.ssh/authorized_keys")}, []string{fileplan.Key(home + "/.ssh/authorized_keys")}
	if c.Surveys, c.Purges = keyPrefix(s.User), s.Exclusive; s.Exclusive && c.Absent {
		c.Refuse("exclusive", "`exclusive` cannot go with `state: absent`; to remove all keys, give `key: []`")
	}
	return c
}

func planKeys(ctx context.Context, b keyBatch) []modules.Plan {
	p := fileplan.New(b.Env)
	var users []string
	for _, it := range b.Items {
		users = append(users, it.Spec.User)
	}
	if err := accounts.Preload(ctx, p, users, nil); err != nil {
		return modules.FailPlans(len(b.Items), err)
	}
	return b.PlanEach(ctx, func(ctx context.Context, it *keyItem) (modules.Plan, error) {
		var changes []modules.Change
		plan, err := p.Draft(&it.Step, func(d *fileplan.Draft) (err error) {
			changes, err = planKeyFile(ctx, d, b.Env, it)
			return err
		})
		// The file is private, so its diff would be hidden. The keys are not.
		if plan.Action.Works() {
			plan.Changes = append(changes, slices.DeleteFunc(plan.Changes, func(c modules.Change) bool { return c.Path == "content" })...)
		}
		return plan, err
	})
}

// owner finds a user as pending work would leave them. It is nil if there is none.
func owner(ctx context.Context, p *fileplan.Planner, env modules.Env, name string) (*accounts.Planned, error) {
	if user, gone, err := accounts.PendingAccount(env, "user:"+name); user != nil || gone || err != nil {
		return user, err
	}
	user, err := p.Accounts.User(ctx, name)
	if user == nil || err != nil {
		return nil, err
	}
	group := strconv.Itoa(user.GID)
	if p.Accounts.IsLocal("user", name) {
		group = p.Accounts.Name(ctx, "group", user.GID)
	}
	return &accounts.Planned{Account: fileplan.Account{Home: user.Home}, Group: group}, nil
}

func keyFile(p *accounts.Planned) string { return filepath.Join("/", p.Home, ".ssh/authorized_keys") }

func readKeyFile(ctx context.Context, d *fileplan.Draft, place *hostfs.Place) (string, error) {
	switch node := place.Node; {
	case node == nil:
		return "", nil
	case node.Type != hostfs.File || node.Content.Size > 64<<20:
		return "", modules.Fail("user", "%s is not a file of up to 64 MiB", place.Path)
	}
	// What a user's link leads to is not read on that user's behalf either.
	if err := place.CheckWritable(); err != nil {
		return "", modules.Fail("user", "%v", err)
	}
	data, err := d.Opener.ReadAll(ctx, place.Node.Content)
	return string(data), err
}

func planKeyFile(ctx context.Context, d *fileplan.Draft, env modules.Env, it *keyItem) ([]modules.Change, error) {
	s := &it.Spec
	user, err := owner(ctx, d.Planner, env, s.User)
	if err != nil || user == nil && s.State.Absent() {
		return nil, err
	} else if user == nil {
		return nil, modules.Lacks("user", "user:"+s.User, fmt.Sprintf("user %q", s.User))
	}
	place, err := d.Target(keyFile(user), true, s.State.Absent())
	if err != nil {
		return nil, err
	}
	old, err := readKeyFile(ctx, d, place)
	if err != nil {
		return nil, err
	}
	edit, err := editKeys(old, it)
	if err != nil {
		return nil, err
	}
	changes := edit.changes
	if edit.purged && it.Incomplete {
		d.Defer("a declared key is not known yet")
		return nil, nil
	}
	if changes != nil && !s.State.Absent() {
		if err := warnOfAccess(ctx, d, s.User, keyFile(user)); err != nil {
			return nil, err
		}
	}
	want := fileplan.File{Content: content.Of(edit.text), Secret: it.Secret}
	switch {
	case place.Node == nil && changes == nil:
		return nil, nil
	case place.Node == nil:
		want.Access = fileplan.Access{Mode: "0600", Owner: s.User, Group: user.Group}
		if place, err = planKeyDir(ctx, d, user, place, want.Access); err != nil {
			return nil, err
		}
	case it.Secret:
		want.Mode = "0600"
	case place.Node.Mode&0o022 != 0 && !s.State.Absent(): // sshd would pass the file over
		want.Mode = fileplan.ModeText(place.Node.Mode &^ 0o022)
	}
	return changes, d.File(ctx, place, want)
}

// warnOfAccess says if sshd would pass the file over for an owner or a mode that this kind does not manage.
func warnOfAccess(ctx context.Context, d *fileplan.Draft, user, file string) error {
	uid, err := d.AccountID(ctx, "user", "user", user)
	if err != nil {
		return err
	}
	for _, path := range []string{file, filepath.Dir(file), filepath.Dir(filepath.Dir(file))} {
		place, err := d.Locate("user", path, true, true)
		if err != nil {
			return err
		}
		switch node := place.Node; {
		case node == nil:
		case node.UID != uid && (node.UID != 0 || node.Mode&0o055 == 0):
			d.Notify(fmt.Sprintf("sshd will not use these keys until %s belongs to %s", path, user))
		case node.Type == hostfs.Dir && node.Mode&0o002 != 0:
			d.Notify(fmt.Sprintf("sshd will not use these keys while everyone can write in %s", path))
		}
	}
	return nil
}

// planKeyDir plans ~/.ssh if it is missing, and gives the place of the file in it.
func planKeyDir(ctx context.Context, d *fileplan.Draft, user *accounts.Planned, file *hostfs.Place, access fileplan.Access) (*hostfs.Place, error) {
	if len(file.Missing) == 0 {
		return file, nil
	}
	dir, err := d.Locate("user", filepath.Dir(keyFile(user)), true, false)
	if err != nil {
		return nil, err
	}
	if len(dir.Missing) > 0 || dir.Node != nil {
		missing := filepath.Dir(file.Path)
		if dir.Node == nil {
			missing = filepath.Dir(dir.Path)
		}
		return nil, modules.Lacks("user", fileplan.Key(missing), "the directory "+missing)
	}
	access.Mode = "0700"
	err = d.Dir(ctx, dir, access, 0o700)
	file.Missing, file.Parent = nil, dir.Node
	return file, err
}
