package pki

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/content"
)

// Key is the private_key kind. A prune only names a key, since nothing can make it again.
func Key(system *tool.System) modules.Kind {
	k := keyKind{system}
	return modules.Define(modules.Definition[keySpec, keyStep]{
		Info: modules.Info{
			Name:    "private_key",
			Schema:  schemas.Of("private_key"),
			Aliases: []string{"openssl_privatekey", "openssh_keypair"},
			Prune:   modules.PruneNames,
		},
		Check:  checkKey,
		Plan:   k.plan,
		Apply:  k.apply,
		Export: k.export,
	})
}

type keyKind struct{ system *tool.System }

type keySpec struct {
	location
	Format      string `json:"format,omitempty"`
	Type        string `json:"type,omitempty"`
	Size        int    `json:"size,omitzero"`
	Comment     string `json:"comment,omitempty"`
	IfDifferent string `json:"if_different,omitempty"`
}

func (s *keySpec) isOpenSSH() bool    { return s.Format == "openssh" }
func (s *keySpec) publicPath() string { return s.Path + ".pub" }
func (s *keySpec) newShape() shape    { return shape{s.Type, s.Size}.withDefaults() }

// admits reports whether a key has all that is declared.
func (s *keySpec) admits(live shape) bool {
	return live == shape{cmp.Or(s.Type, live.algorithm), cmp.Or(s.Size, live.size)}
}

type keyStep struct {
	Files    fileplan.Step `json:"files"`
	Generate bool          `json:"generate,omitzero"`
	// Public is the output of a key that stays.
	Public string `json:"public,omitempty"`
}

type keyItem = modules.Item[keySpec, keyStep]

func checkKey(it *keyItem) modules.Checked {
	s := &it.Spec
	c := s.check()
	if s.isOpenSSH() {
		c.Claims = []string{fileplan.Key(s.publicPath())}
		c.Also = c.Claims
	}
	wanted := s.newShape()
	switch {
	case s.Comment != "" && !s.isOpenSSH():
		c.Refuse("comment", "only a key with `format: openssh` has a comment")
	case !tool.OneLine(s.Comment):
		c.Refuse("comment", "the comment must be one line")
	case it.Waits("type"):
	case wanted.algorithm == "ed25519" && s.Size != 0:
		c.Refuse("size", "an ed25519 key has only one size; leave `size` out")
	case wanted.algorithm == "ecdsa" && !slices.Contains([]int{256, 384, 521}, wanted.size):
		c.Refuse("size", "an ecdsa key has 256, 384 or 521 bits")
	case wanted.algorithm == "rsa" && (wanted.size < 2048 || wanted.size > 16384):
		c.Refuse("size", "an rsa key has 2048 to 16384 bits; for a curve, declare `type: ecdsa`")
	}
	return c
}

func publicOutput(text string) modules.Outputs {
	return modules.Outputs{"public_key": modules.JSON(text)}
}

func (k keyKind) plan(ctx context.Context, b modules.Batch[keySpec, keyStep]) []modules.Plan {
	view := k.system.View(b.Env)
	return b.PlanEach(ctx, func(ctx context.Context, it *keyItem) (modules.Plan, error) {
		plan, err := planFile(ctx, view, it.Resource, &it.Spec.location, &it.Step.Files, func(d *draft) error { return d.planKey(ctx, it) })
		if it.Step.Generate && plan.Action == modules.Update && plan.Changes[0].From != nil {
			plan.Action = modules.Replace
		}
		if it.Step.Public != "" {
			plan.Outputs = publicOutput(it.Step.Public)
		}
		return plan, err
	})
}

func (d *draft) planKey(ctx context.Context, it *keyItem) error {
	s := &it.Spec
	switch {
	case s.State.Absent():
		return d.planKeyRemoval(ctx, s)
	case d.text == nil:
		d.changes = append(d.changes, modules.Added("key", s.newShape().String()))
		return d.planNewKey(ctx, it)
	}
	key, err := parseKey(d.text)
	if err != nil {
		return modules.Fail("path", "%s is left alone, since %v; choose another path, or move it away", s.Path, err)
	}
	live := shapeOf(key.public)
	switch {
	case key.isOpenSSH && !s.isOpenSSH():
		return modules.Fail("format", "%s is in OpenSSH's format, which programs for TLS cannot read; declare `format: openssh`, or choose another path", s.Path)
	case s.admits(live) || s.IfDifferent == keep:
	case s.IfDifferent == replace:
		d.changes = append(d.changes, modules.Changed("key", live.String(), s.newShape().String()))
		return d.planNewKey(ctx, it)
	default:
		return modules.Fail("if_different", "the key in %s is %s, not %s; declare `if_different: keep`, or `if_different: replace` for a new key", s.Path, live, s.newShape())
	}
	if err := d.grant(ctx, s.Access); err != nil {
		return err
	}
	if s.isOpenSSH() {
		return d.planPublicFile(ctx, it, key)
	}
	it.Step.Public, err = s.publicText(key.public, "")
	return err
}

// requireLoneKey refuses to write over or remove a file that holds more than one key and its curve.
func (d *draft) requireLoneKey() error {
	blocks := bytes.Count(d.text, []byte("-----BEGIN "))
	curves := bytes.Count(d.text, []byte("-----BEGIN EC PARAMETERS"))
	if blocks-curves > 1 {
		return modules.Fail("path", "%s holds more than a key, such as certificates, so it is left alone; give the key a file of its own", d.place.Path)
	}
	return nil
}

func (d *draft) planNewKey(ctx context.Context, it *keyItem) error {
	if err := d.requireLoneKey(); err != nil {
		return err
	}
	it.Step.Generate = true
	err := d.write(ctx, it.Spec.Access, promise{Type: keyType})
	if err != nil || !it.Spec.isOpenSSH() {
		return err
	}
	return d.planPublicFile(ctx, it, nil)
}

// planPublicFile plans the .pub of a key, which is nil if it is still to be made. A comment that is not declared stays.
func (d *draft) planPublicFile(ctx context.Context, it *keyItem, key *keyFile) error {
	s := &it.Spec
	place, err := d.view.FindForWrite("path", s.publicPath())
	if err != nil {
		return err
	}
	if place.Missing != nil {
		// The private key's plan has brought the folders.
		place.Parent = d.place.Parent
		place.Missing = nil
	}
	want := fileplan.File{Access: fileplan.Access{Owner: s.Owner, Group: s.Group}, Content: &content.Content{Unknown: true}}
	if key == nil {
		return d.files.File(ctx, place, want)
	}
	old, err := d.read(ctx, place)
	if err != nil {
		return err
	}
	_, oldComment, _, _, _ := ssh.ParseAuthorizedKey(old) // One that cannot be read has no comment.
	it.Step.Public, err = s.publicText(key.public, cmp.Or(s.Comment, oldComment))
	if err != nil {
		return err
	}
	want.Content = nil
	oldLine := strings.TrimSpace(string(old))
	if oldLine != it.Step.Public {
		want.Content = content.Of([]byte(it.Step.Public + "\n"))
		d.changes = append(d.changes, modules.Changed("public key", cmp.Or(oldLine, "missing"), it.Step.Public))
	}
	return d.files.File(ctx, place, want)
}

func (d *draft) planKeyRemoval(ctx context.Context, s *keySpec) error {
	if d.text != nil && firstBlock(d.text, "PRIVATE KEY") == nil {
		return modules.Fail("path", "%s is no private key, so it is left alone; a `file` with `state: absent` removes it", s.Path)
	}
	if err := d.requireLoneKey(); err != nil {
		return err
	}
	err := d.files.Remove(ctx, d.place)
	if err != nil || !s.isOpenSSH() {
		return err
	}
	place, err := d.view.FindNoFollow("path", s.publicPath())
	if err != nil {
		return err
	}
	return d.files.Remove(ctx, place)
}

func (k keyKind) apply(ctx context.Context, b modules.Batch[keySpec, keyStep]) []modules.Result {
	return b.ApplyEach(ctx, func(ctx context.Context, it *keyItem) (modules.Outputs, error) {
		if !it.Step.Generate {
			return publicOutput(it.Step.Public), applyFiles(ctx, b.Env, it.Resource, it.Step.Files)
		}
		private, public, err := it.Spec.generate()
		if err != nil {
			return nil, modules.Untouched(err)
		}
		return publicOutput(public), applyFiles(ctx, b.Env, it.Resource, it.Step.Files, private, []byte(public+"\n"))
	})
}

func (s *keySpec) generate() (private []byte, public string, err error) {
	key, err := s.newShape().generate()
	if err != nil {
		return nil, "", err
	}
	private, err = s.privateText(key)
	if err != nil {
		return nil, "", err
	}
	public, err = s.publicText(key.Public(), s.Comment)
	return private, public, err
}

// export describes the keys at some paths. It tells their shape, and never the keys themselves.
func (k keyKind) export(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	if len(request.Names) == 0 {
		return nil, modules.ErrNoNames
	}
	view := k.system.View(env)
	return tool.ExportEach(request, request.Names, func(name string) (modules.Exported, error) {
		if !path.IsAbs(name) {
			return modules.Exported{}, fmt.Errorf("%q is not the absolute path of a key", name)
		}
		text, err := k.system.ReadFile(name)
		if err != nil {
			return modules.Exported{}, err
		}
		key, err := parseKey(text)
		if err != nil {
			return modules.Exported{}, fmt.Errorf("%s cannot be described, since %w", name, err)
		}
		place, err := view.Find("path", name)
		if err != nil {
			return modules.Exported{}, err
		}
		live := shapeOf(key.public)
		s := keySpec{Type: live.algorithm, Size: live.size}
		s.location = location{Path: name, Access: view.Planner.AccessOf(ctx, place.Node)}
		if key.isOpenSSH {
			s.Format = "openssh"
		}
		return modules.Exported{ID: path.Base(name), Object: fileplan.Key(name), Spec: modules.JSON(s)}, nil
	})
}
