package mysql

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"os/user"
	"slices"
	"strings"

	"filippo.io/edwards25519"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/database/server"
)

const (
	nativePlugin  = "mysql_native_password"
	ed25519Plugin = "ed25519"
	socketPlugin  = "unix_socket"
	// noPassword is the hash that MariaDB itself stores where no password is to work. With an empty one, anyone could log in.
	noPassword = "invalid"
)

// hashOf is what a plugin stores for a password. It is empty for a plugin whose hashes cannot be made here.
func hashOf(plugin, password string) string {
	switch plugin {
	case nativePlugin:
		once := sha1.Sum([]byte(password))
		return fmt.Sprintf("*%X", sha1.Sum(once[:]))
	case ed25519Plugin:
		// It is the public key of RFC 8032, with the password in place of the seed.
		digest := sha512.Sum512([]byte(password))
		scalar, _ := edwards25519.NewScalar().SetBytesWithClamping(digest[:32]) // Only another length fails.
		return base64.RawStdEncoding.EncodeToString(new(edwards25519.Point).ScalarBaseMult(scalar).Bytes())
	}
	return ""
}

// parseHash tells by its form which plugin a hash is for. It gives the zero method for any other text.
func parseHash(hash string) method {
	digits, hasStar := strings.CutPrefix(strings.ToUpper(hash), "*")
	if hasStar && len(digits) == 2*sha1.Size && strings.Trim(digits, "0123456789ABCDEF") == "" {
		return method{Plugin: nativePlugin, Secret: "*" + digits}
	}
	key, err := base64.RawStdEncoding.DecodeString(hash)
	if err == nil && len(key) == 32 {
		return method{Plugin: ed25519Plugin, Secret: hash}
	}
	return method{}
}

func (m method) isSocket() bool { return m.Plugin == socketPlugin }

func (m method) isComparable() bool { return m.Plugin == nativePlugin || m.Plugin == ed25519Plugin }

func (m method) hasPassword() bool { return m.Secret != "" && m.Secret != noPassword }

func (m method) admits(password string) bool {
	if m.Plugin == nativePlugin && password == "" {
		return m.Secret == ""
	}
	return m.isComparable() && m.Secret == hashOf(m.Plugin, password)
}

func (m method) sql() string {
	if m.Secret == "" {
		return identifier(m.Plugin)
	}
	return identifier(m.Plugin) + " USING " + literal(m.Secret)
}

// logins adds the clause that sets the ways to log in, if they are to change. It keeps those that the spec does not speak of.
func (d *accountDraft) logins() error {
	methods, err := d.withPassword(slices.Clone(d.live.methods))
	if err != nil {
		return err
	}
	methods = d.withSocket(methods)
	if len(methods) == 0 {
		methods = []method{{Plugin: nativePlugin, Secret: noPassword}}
	}
	if slices.Equal(methods, d.live.methods) {
		return nil
	}
	if d.isOwn() && !d.admitsConnection(methods) {
		failure := d.lockOut(cmp.Or(d.spec.Field(), "unix_socket"))
		failure.Advise("on this host, `unix_socket: true` keeps root's way in")
		return failure
	}
	clauses := make([]string, len(methods))
	for i, m := range methods {
		clauses[i] = m.sql()
	}
	d.identified = " IDENTIFIED VIA " + strings.Join(clauses, " OR ")
	return nil
}

// withPassword puts the declared password in place of the account's own, or beside its other ways to log in.
func (d *accountDraft) withPassword(methods []method) ([]method, error) {
	spec := d.spec
	if !spec.IsManaged(d.IsNew) {
		return methods, nil
	}
	at := slices.IndexFunc(methods, method.isComparable)
	if at < 0 {
		at = slices.IndexFunc(methods, func(m method) bool { return !m.isSocket() })
	}
	var old method
	if at >= 0 {
		old = methods[at]
	}
	if at >= 0 && !old.isComparable() && spec.Plugin == "" {
		return nil, modules.Fail(spec.Field(), "%s logs in with the plugin %s, whose password cannot be compared; "+
			"name a `plugin` to take its place, or say `update_password: on_create`", d.live, old.Plugin)
	}
	declared := parseHash(spec.PasswordHash)
	if spec.PasswordHash == "" {
		declared.Plugin = cmp.Or(spec.Plugin, old.Plugin, nativePlugin)
		declared.Secret = hashOf(declared.Plugin, spec.Password.Password)
	}
	if declared == old {
		return methods, nil
	}
	if declared.Plugin != cmp.Or(old.Plugin, nativePlugin) {
		d.Note(d.prefix+"plugin", old.Plugin, declared.Plugin)
	}
	d.NotePassword(d.prefix+spec.Field(), old.hasPassword())
	if at < 0 {
		return append(methods, declared), nil
	}
	methods[at] = declared
	return methods, nil
}

func (d *accountDraft) withSocket(methods []method) []method {
	hasSocket := slices.ContainsFunc(methods, method.isSocket)
	if !server.Differs(d.Draft, d.prefix+"unix_socket", hasSocket, d.spec.UnixSocket) {
		return methods
	}
	if *d.spec.UnixSocket {
		return append(methods, method{Plugin: socketPlugin})
	}
	return slices.DeleteFunc(methods, method.isSocket)
}

// admitsConnection reports whether the connection could still log in to its own account.
func (d *accountDraft) admitsConnection(methods []method) bool {
	current, err := user.Current()
	isPeer := err == nil && d.view.Host == "" && current.Username == d.live.name
	return slices.ContainsFunc(methods, func(m method) bool {
		if m.isSocket() {
			return isPeer
		}
		return m.admits(d.view.Password)
	})
}
