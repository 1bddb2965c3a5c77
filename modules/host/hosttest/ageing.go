package hosttest

import (
	"maps"
	"strings"
)

func (a *Accounts) chage(call accountCall) error {
	user := a.Users[call.name]
	if user == nil || user.Remote {
		return exitf(exitDenied, "chage: user '%s' does not exist in /etc/passwd", call.name)
	}
	if user.Ageing == nil {
		user.Ageing = map[string]string{}
	}
	maps.Copy(user.Ageing, call.options)
	a.writeAgeing()
	return nil
}

// writeAgeing writes /etc/shadow, less the hashes, which the name service gives.
func (a *Accounts) writeAgeing() {
	var text strings.Builder
	for name, user := range a.Users {
		text.WriteString(name + ":" + user.ageingFields() + ":\n")
	}
	a.machine.Write("/etc/shadow", text.String())
}

// ageingFields gives those of /etc/shadow, each after its colon.
func (u *User) ageingFields() string {
	if u.Ageing == nil {
		return ""
	}
	fields := ""
	for _, option := range []string{"lastday", "mindays", "maxdays", "warndays", "inactive", "expiredate"} {
		fields += ":" + strings.TrimPrefix(u.Ageing[option], "-1")
	}
	return fields
}
