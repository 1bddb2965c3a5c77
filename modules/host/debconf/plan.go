package debconf

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// draft is the plan of one answer as it takes shape.
type draft struct {
	*tool.Outline
	*item
	db *database
	// stored is nil if debconf does not have the question. isPrivate is set if it has it among the passwords.
	stored    record
	isPrivate bool
}

func (k *kind) plan(ctx context.Context, b batch) []modules.Plan {
	view := k.system.View(b.Env)
	db := openDatabase(k.system)
	return b.PlanEach(ctx, func(_ context.Context, it *item) (modules.Plan, error) {
		return view.Outline(it.Resource, func(o *tool.Outline) error {
			d := &draft{Outline: o, item: it, db: db}
			return d.decide()
		})
	})
}

func (d *draft) decide() error {
	s := &d.Spec
	readErr := d.read()
	isHidden := errors.Is(readErr, fs.ErrPermission) && !d.System.Privileged
	if readErr != nil && !isHidden {
		return readErr
	}
	if s.isOnce() && !s.State.Absent() {
		isUsed, err := d.isInstalled()
		if isUsed || err != nil {
			return err
		}
	}
	// The scripts of a package that is changed first may do anything with its questions.
	_, d.Plan.Provisional = d.Pending.Get("package:" + s.Package)
	mayBePassword := s.isPassword() || s.State.Absent()
	switch {
	case isHidden && mayBePassword:
		d.Plan = modules.Plan{Action: modules.Deferred, Reason: "only root can read " + passwordsFile}
		return nil
	case !s.State.Absent():
		return d.planAnswer()
	case d.isOwned():
		d.Plan.Action = modules.Delete
		d.Show("package", s.Package, "")
	}
	return nil
}

// read looks for the question as debconf does: among the passwords only if it is not among the others.
func (d *draft) read() error {
	answers, err := d.db.answers()
	d.stored = answers[d.Spec.Question]
	if d.stored != nil || err != nil {
		return err
	}
	passwords, err := d.db.passwords()
	d.stored, d.isPrivate = passwords[d.Spec.Question]
	return err
}

func (d *draft) isOwned() bool { return slices.Contains(d.stored.list("Owners"), d.Spec.Package) }

// isInstalled reports whether the scripts of the package, or of another that has taken the question up, will have run.
func (d *draft) isInstalled() (bool, error) {
	packages, err := d.db.packages()
	for _, owner := range append(d.stored.list("Owners"), d.Spec.Package) {
		name, _, _ := strings.Cut(owner, ":")
		status := packages[name]["Status"]
		isConfigured := strings.HasSuffix(status, " installed") || strings.Contains(status, " triggers-")
		effect, isPending := d.Pending.Get("package:" + name)
		if isPending {
			isConfigured = !effect.Gone
		}
		// A question that packages share is still to be asked by this one.
		isShared := owner != d.Spec.Package && packages[d.Spec.Package] != nil
		if isConfigured && !isShared {
			return true, nil
		}
	}
	return false, err
}

func (d *draft) planAnswer() error {
	s := &d.Spec
	if err := d.checkPrivacy(); err != nil {
		return err
	}
	old, isAnswered := d.stored["Value"]
	change := modules.Changed("value", old, s.value())
	if !isAnswered {
		change.From = nil
	}
	change.Private = s.isPassword()
	if !isAnswered || !s.isAnswer(old) {
		d.Plan.Changes = append(d.Plan.Changes, change)
	}
	if d.stored == nil {
		d.Plan.Action = modules.Create
		return d.requireDebconf()
	}
	if !d.isOwned() {
		d.Show("package", "", s.Package)
	}
	isSeen := slices.Contains(d.stored.list("Flags"), "seen")
	if isSeen == s.isSeen() {
		return nil
	}
	// Scripts set and clear the flag as they go, so once they have run it is no difference by itself.
	isInstalled, err := d.isInstalled()
	if !isInstalled || d.Plan.Changes != nil {
		d.Show("seen", strconv.FormatBool(isSeen), strconv.FormatBool(s.isSeen()))
	}
	return err
}

func (s *spec) isAnswer(stored string) bool {
	if s.Type == "multiselect" {
		return slices.Equal(tool.SortedSet(splitList(stored)), tool.SortedSet(splitList(s.value())))
	}
	return stored == s.value()
}

// checkPrivacy fails if a secret would go into the file that all can read. A question stays in the file that it is in.
func (d *draft) checkPrivacy() error {
	s := &d.Spec
	switch {
	case d.isPrivate && !s.isPassword():
		return modules.Fail("type", "%s is a password; declare `type: password`", s.Question)
	case d.stored != nil && !d.isPrivate && s.isPassword():
		return modules.Fail("type", "debconf has %s as a question that is not a password, so everyone could read its answer in %s", s.Question, answersFile)
	case d.Secret && !s.isPassword():
		return modules.Fail("value", "everyone can read %s, and this would write a secret into it; only `type: password` is kept private", answersFile)
	}
	return nil
}

func (d *draft) requireDebconf() error {
	exists, err := d.Exists("/usr/bin/debconf-set-selections")
	if !exists && err == nil {
		return modules.Lacks("package", "package:debconf", "the program debconf-set-selections")
	}
	return err
}
