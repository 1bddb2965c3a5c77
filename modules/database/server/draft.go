package server

import (
	"fmt"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// Draft gathers the changes to one object.
type Draft struct {
	// IsNew is set if the object does not exist yet.
	IsNew   bool
	Changes []modules.Change
}

// Note adds a change. Of a new object it shows no old value.
func (d *Draft) Note(path, from, to string) {
	switch {
	case d.IsNew || from == "":
		d.Changes = append(d.Changes, modules.Added(path, to))
	case to == "":
		d.Changes = append(d.Changes, modules.Removed(path, from))
	default:
		d.Changes = append(d.Changes, modules.Changed(path, from, to))
	}
}

// NotePassword adds a change of password, which shows neither it nor its hash.
func (d *Draft) NotePassword(path string, hadOne bool) {
	from := ""
	if hadOne {
		from = "(the old one)"
	}
	d.Note(path, from, "(the declared one)")
}

// Differs reports whether a field must be written, and if so notes the change. One that is nil is not managed.
func Differs[T comparable](d *Draft, path string, live T, declared *T) bool {
	if declared == nil {
		return false
	}
	differs := d.IsNew || *declared != live
	if differs {
		d.Note(path, fmt.Sprint(live), fmt.Sprint(*declared))
	}
	return differs
}

// Given is a text field for Differs: nil if it is left out.
func Given(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// Plan gives the plan of the changes, which has the effects only if it has work.
func (d *Draft) Plan(effects ...modules.Effect) modules.Plan {
	switch {
	case d.IsNew:
		return modules.Plan{Action: modules.Create, Changes: d.Changes, Effects: effects}
	case d.Changes != nil:
		return modules.Plan{Action: modules.Update, Changes: d.Changes, Effects: effects}
	}
	return modules.Plan{}
}

// NewDraft starts the changes to an object. One that does not exist begins with its name.
func NewDraft(name string, exists bool) *Draft {
	d := &Draft{IsNew: !exists}
	if d.IsNew {
		d.Note("name", "", name)
	}
	return d
}

// Removal is the plan that drops an object.
func Removal(key string) modules.Plan {
	return modules.Plan{Action: modules.Delete, Effects: []modules.Effect{{Key: key, Gone: true}}}
}

// Password holds the fields of a spec that declare one.
type Password struct {
	Password       string `json:"password,omitempty"`
	PasswordHash   string `json:"password_hash,omitempty"`
	UpdatePassword string `json:"update_password,omitempty"`
}

// Field names the field that gives the password. It is empty if neither does.
func (p Password) Field() string {
	switch {
	case p.Password != "":
		return "password"
	case p.PasswordHash != "":
		return "password_hash"
	}
	return ""
}

// IsManaged reports whether the password of an account is to be looked at.
func (p Password) IsManaged(isNew bool) bool {
	isDue := isNew || p.UpdatePassword != "on_create"
	return p.Field() != "" && isDue
}

// SplitPrivileges spells privileges in capitals, one to an item. Several may be given in one, with commas between.
func SplitPrivileges(items []string) []string {
	var all []string
	for _, item := range items {
		for part := range strings.SplitSeq(item, ",") {
			name := strings.ToUpper(strings.Join(strings.Fields(part), " "))
			if name == "ALL PRIVILEGES" {
				name = "ALL"
			}
			all = lists.AppendNew(all, name)
		}
	}
	return all
}
