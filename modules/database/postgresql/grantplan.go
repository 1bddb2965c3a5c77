package postgresql

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/database/server"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// held gives the privileges of one role on one object, and for each whether it may be granted on.
type held map[string]bool

func (o owned) heldBy(grantee string) held {
	h := held{}
	for _, e := range o.ACL {
		if e.Grantee == grantee {
			h[e.Privilege] = h[e.Privilege] || e.Grantable
		}
	}
	return h
}

// String marks the grant option with a star, as psql does.
func (h held) String() string {
	names := lists.SortedKeys(h)
	for i, name := range names {
		if h[name] {
			names[i] += "*"
		}
	}
	return strings.Join(names, ", ")
}

// label names an object in a report.
func (o *object) label() string {
	switch {
	case o.Creator != "":
		return fmt.Sprintf("new %ss of %s in %s", o.Type, o.Creator, o.Schema)
	case o.Schema == "":
		return o.Type + " " + o.Name
	}
	return o.Type + " " + o.Schema + "." + o.signature()
}

// statement gives a GRANT or a REVOKE on the object. head ends before ON, and tail starts after the object.
func (o *object) statement(head, tail string) string {
	keyword := strings.ToUpper(strings.Replace(o.Type, "function", "routine", 1))
	switch {
	case o.Creator != "":
		return fmt.Sprintf("ALTER DEFAULT PRIVILEGES FOR ROLE %s IN SCHEMA %s %s ON %sS %s", identifier(o.Creator), identifier(o.Schema), head, keyword, tail)
	case o.Schema == "":
		return fmt.Sprintf("%s ON %s %s %s", head, keyword, identifier(o.Name), tail)
	}
	// The server has quoted the types of the arguments.
	return fmt.Sprintf("%s ON %s %s.%s%s %s", head, keyword, identifier(o.Schema), identifier(o.Name), o.Arguments, tail)
}

// grantDraft works out the statements for one grant.
type grantDraft struct {
	server.Draft
	view *view
	it   *grantItem
	// privileges are those of the spec that the server has, and declared those of the other grants, as "PRIVILEGE/OBJECT".
	privileges []string
	declared   map[string]bool

	statements []string
	effects    []modules.Effect
	// heldSome is set if the role has any of the privileges already.
	heldSome bool
}

func planGrant(ctx context.Context, v *view, it *grantItem) (modules.Plan, error) {
	spec := &it.Spec
	c, err := v.cluster(ctx)
	if err != nil {
		return modules.Plan{}, err
	}
	d := &grantDraft{view: v, it: it, privileges: spec.privileges(), declared: server.Surveyed(it.Resource, 2)}
	if c.Version < 170000 && slices.Contains(d.privileges, "MAINTAIN") {
		if !spec.meansAll() && !spec.State.Absent() {
			return modules.Plan{}, modules.Fail("privileges", "MAINTAIN takes PostgreSQL 17, and the server is older")
		}
		d.privileges = slices.DeleteFunc(d.privileges, func(name string) bool { return name == "MAINTAIN" })
	}
	found, err := findObjects(ctx, v, c, spec)
	if err != nil {
		return modules.Plan{}, err
	}
	switch {
	case found.missing != nil && found.isUnsettled:
		return modules.Plan{Action: modules.Deferred, Reason: "an extension that is still to be changed may bring what it names"}, nil
	case found.missing != nil && !spec.State.Absent():
		return modules.Plan{}, found.missing
	}
	for _, o := range found.objects {
		if err := d.settle(o); err != nil {
			return modules.Plan{}, err
		}
	}
	statement := transaction(spec.Database, d.statements...)
	if spec.objectType() == onDatabase {
		statement.Database = ""
	}
	it.Step = server.Step{statement}
	plan := d.Plan(d.effects...)
	plan.Provisional = found.isUnsettled
	switch {
	case !plan.Action.Works():
	case spec.State.Absent():
		plan.Action = modules.Delete
	case !d.heldSome:
		// Only then does a prune take away no more than the state has given.
		plan.Action = modules.Create
	}
	return plan, nil
}

// settle adds what one object needs.
func (d *grantDraft) settle(o *object) error {
	spec := &d.it.Spec
	key := d.view.KeyOf("acl", append(spec.target(), o.signature())...)
	before := *overlay(d.view, key, new(o.heldBy(spec.grantee())))
	after := maps.Clone(before)
	for _, privilege := range d.privileges {
		_, isHeld := before[privilege]
		d.heldSome = d.heldSome || isHeld
		if !spec.State.Absent() {
			after[privilege] = *cmp.Or(spec.GrantOption, new(before[privilege]))
			continue
		}
		spared, err := d.spares(o, privilege)
		if err != nil {
			return err
		}
		if !spared {
			delete(after, privilege)
		}
	}
	if maps.Equal(before, after) {
		return nil
	}
	if err := d.checkRevocable(o, after); err != nil {
		return err
	}
	d.Note(o.label(), before.String(), after.String())
	d.effects = append(d.effects, effectOf(key, after))
	d.write(o, before, after)
	return nil
}

// spares reports whether a removal must leave a privilege that another grant declares. Only a broader removal gives way.
func (d *grantDraft) spares(o *object, privilege string) (bool, error) {
	spec := &d.it.Spec
	forEvery := d.declared[privilege+"/"+everyObject]
	byName := d.declared[privilege+"/"+server.Word(o.Name)] || d.declared[privilege+"/"+server.Word(o.signature())]
	if !forEvery && !byName {
		return false, nil
	}
	namesObjects := len(spec.Objects) > 0
	isNarrower := namesObjects && forEvery
	coversMoreObjects := !namesObjects && !forEvery
	isBroader := !isNarrower && (coversMoreObjects || spec.meansAll())
	if isBroader || d.it.Pruned {
		return true, nil
	}
	return false, modules.Fail("privileges", "another grant gives %q %s on %s, so the two would undo each other on every run; narrow that one",
		spec.Role, privilege, o.label())
}

// checkRevocable fails for what a REVOKE would leave in place without a word.
func (d *grantDraft) checkRevocable(o *object, after held) error {
	spec := &d.it.Spec
	for _, e := range o.ACL {
		grantable, stays := after[e.Privilege]
		losesOption := e.Grantable && !grantable
		isTaken := !stays || losesOption
		if e.Grantee == spec.grantee() && e.Grantor != o.Owner && isTaken {
			return modules.Fail("privileges", "%q has %s on %s from %q, who is not the owner; only that role can revoke it",
				spec.Role, e.Privilege, o.label(), e.Grantor)
		}
	}
	return nil
}

// write adds the statements that lead from some privileges to others.
func (d *grantDraft) write(o *object, before, after held) {
	grantee := d.it.Spec.grantee()
	who := identifier(grantee)
	if grantee == everyone {
		who = "PUBLIC"
	}
	var revoked, demoted, granted, promoted []string
	for _, privilege := range d.privileges {
		wasGrantable, was := before[privilege]
		isGrantable, is := after[privilege]
		switch {
		case was && !is:
			revoked = append(revoked, privilege)
		case wasGrantable && !isGrantable:
			demoted = append(demoted, privilege)
		case isGrantable && !wasGrantable:
			promoted = append(promoted, privilege)
		case is && !was:
			granted = append(granted, privilege)
		}
	}
	add := func(verb string, privileges []string, tail string) {
		if privileges != nil {
			d.statements = append(d.statements, o.statement(verb+" "+strings.Join(privileges, ", "), tail))
		}
	}
	add("REVOKE", revoked, "FROM "+who)
	add("REVOKE GRANT OPTION FOR", demoted, "FROM "+who)
	add("GRANT", granted, "TO "+who)
	add("GRANT", promoted, "TO "+who+" WITH GRANT OPTION")
}
