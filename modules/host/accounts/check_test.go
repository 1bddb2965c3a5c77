package accounts_test

import (
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/host/accounts"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
)

func TestUserSpecsThatCouldBeMisreadAreRefused(t *testing.T) {
	m := hosttest.New(t)
	m.Driver(accounts.User(m.System)).Checks([]hosttest.CheckCase{
		{Spec: "{name: www-data, comment: 'A, B; $(c)'}"},
		{Spec: "{name: -r}", Field: "name"},
		{Spec: "{name: 1000}", Field: "name"},
		{Spec: `{name: "a\nb"}`, Field: "name"},
		{Spec: `{name: a, comment: "x\nroot"}`, Field: "comment"},
		{Spec: `{name: a, comment: "x:0"}`, Field: "comment"},
		{Spec: "{name: a, comment: " + strings.Repeat("a", 8000) + "}"},
		{Spec: "{name: a, comment: " + strings.Repeat("a", 8001) + "}", Field: "comment"},
		{Spec: `{name: a, password_hash: hunter2}`, Field: "password_hash"},
		{Spec: `{name: a, password_hash: "x\nroot:y"}`, Field: "password_hash"},
		{Spec: "{name: a, groups: 'adm,sudo'}", Field: "groups"},
		{Spec: "{name: a, group: -o}", Field: "group"},
	})
}

func TestGroupSpecsThatCouldBeMisreadAreRefused(t *testing.T) {
	m := hosttest.New(t)
	m.Driver(accounts.Group(m.System)).Checks([]hosttest.CheckCase{
		{Spec: "{name: 'a:b'}", Field: "name"},
	})
}
