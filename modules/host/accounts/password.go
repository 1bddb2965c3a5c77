package accounts

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

const (
	// lockMark in front of a hash locks it. Alone, it is what a new user has.
	lockMark = "!"
	// noPassword matches none. An empty hash would let anyone in without one.
	noPassword = "*"
)

func isLocked(hash string) bool { return strings.HasPrefix(hash, lockMark) }

func unlocked(hash string) string { return strings.TrimLeft(hash, lockMark) }

// wantedHash is the declared one, with or without its lock as `locked` says.
func (s *userSpec) wantedHash() string {
	switch {
	case s.Locked == nil:
		return s.PasswordHash
	case *s.Locked:
		return lockMark + unlocked(s.PasswordHash)
	}
	return cmp.Or(unlocked(s.PasswordHash), noPassword)
}

// hasHash reports whether a hash is the declared one. Where `locked` is declared, that alone speaks for the lock.
func (s *userSpec) hasHash(hash string) bool {
	if s.Locked == nil {
		return hash == s.PasswordHash
	}
	isEmpty := hash == ""
	return !isEmpty && cmp.Or(unlocked(hash), noPassword) == cmp.Or(unlocked(s.PasswordHash), noPassword)
}

// compareShadow plans all that /etc/shadow holds of a user who exists.
func (d *userDraft) compareShadow() error {
	s := &d.Spec
	if !s.usesShadow() {
		return nil
	}
	hashes, err := d.passwords()
	if err != nil {
		return err
	}
	old := hashes[s.Name]
	if s.PasswordHash != "" && !s.hasHash(old) {
		d.planPassword(&old)
	}
	if s.Locked != nil && *s.Locked != isLocked(old) {
		d.planLock(old)
	}
	return d.compareAgeing()
}

// planNewShadow plans the same for a user who is being made.
func (d *userDraft) planNewShadow() {
	if d.Spec.PasswordHash != "" {
		d.planPassword(nil)
	}
	if tool.IsTrue(d.Spec.Locked) {
		d.show(modules.Added("locked", "true"))
	}
	if tool.IsFalse(d.Spec.Locked) {
		d.planLock(lockMark)
	}
	d.planAgeing(noAgeing())
}

func (s *userSpec) usesShadow() bool {
	return s.PasswordHash != "" || s.Locked != nil || s.ageingSpec != ageingSpec{}
}

func (d *userDraft) planPassword(old *string) {
	d.Step.SetsPassword = true
	d.show(modules.Change{Path: "password_hash", From: old, To: &d.Spec.PasswordHash, Private: true})
}

// planLock leaves the hash to usermod, since setting it again would also make the password count as new.
func (d *userDraft) planLock(old string) {
	name := d.Spec.Name
	locks := *d.Spec.Locked
	d.showField("locked", strconv.FormatBool(!locks), strconv.FormatBool(locks))
	switch {
	case d.Step.SetsPassword:
		// The new hash brings the lock along.
	case locks:
		d.Step.addCall("usermod", "--lock", "--", name)
	case unlocked(old) == "":
		d.Step.addCall("usermod", "--password", noPassword, "--", name)
	default:
		// Each call takes one mark away.
		for range len(old) - len(unlocked(old)) {
			d.Step.addCall("usermod", "--unlock", "--", name)
		}
	}
}
