package dnfrepository_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/dnfrepository"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/host/packages/dnf"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const (
	key     = "-----BEGIN PGP PUBLIC KEY BLOCK-----\nkey\n"
	file    = "/etc/yum.repos.d/vendor.repo"
	keyFile = "/etc/pki/rpm-gpg/RPM-GPG-KEY-trueup-vendor"
	plain   = "{name: vendor, baseurl: 'https://vendor.example/el'}"
)

type host struct {
	*hosttest.Machine
	*hosttest.Driver
	dnf *hosttest.Dnf
}

func setUp(t *testing.T) *host {
	m := hosttest.New(t)
	return &host{Machine: m, Driver: m.Driver(dnfrepository.Kind(m.System, dnf.New(m.System))), dnf: m.InstallDnf()}
}

func TestDnfRepositoryConforms(t *testing.T) {
	h := setUp(t)
	const want = `[vendor]
name=The vendor's
baseurl=https://a.example/$basearch https://b.example
enabled=1
gpgcheck=1
gpgkey=file://` + keyFile + ` https://a.example/key
priority=5
exclude=kernel* php
module_hotfixes=1
username=reader
password=a #b
sslverify=0
`
	drifts := map[string]moduletest.Drift{"key": {Do: func() { h.Write(keyFile, "other") }, Paths: []string{h.Path(keyFile) + " content"}}}
	for field, value := range map[string]string{
		"description": "The", "baseurl": "b.example", "gpgkey": "/key", "priority": "5", "exclude": "php",
		"module_hotfixes": "hotfixes=", "username": "reader", "password": "#b", "options": "verify=0",
	} {
		drifts[field] = moduletest.Drift{Do: func() { h.Write(file, strings.Replace(want, value, value+"0", 1)) }, Paths: []string{"mode", "content"}}
	}
	moduletest.Run(moduletest.Scenario{
		Driver: h.Driver.Driver,
		Spec: fmt.Sprintf(`{name: vendor, description: "The vendor's", baseurl: ['https://a.example/$basearch', 'https://b.example'], key: %q, `+
			`gpgkey: 'https://a.example/key', priority: 5, exclude: 'kernel*, php', module_hotfixes: true, `+
			`username: reader, password: 'a #b', options: {sslverify: 0}}`, key),
		Absent:  "{name: vendor, state: absent}",
		Observe: h.Tree,
		Verify:  func() error { return hosttest.Compare(fmt.Sprint(h.Read(file), h.Read(keyFile)), want+key) },
		Drifts:  drifts,
		Break:   h.Unreadable(file),
		Export:  []string{"vendor"},
	})
	testbed.Equal(t, "the mode", h.Mode(file), 0o600)
	h.Converge("{name: vendor, state: absent}")
	testbed.Equal(t, "anything is left", h.Exists(file) || h.Exists(keyFile), false)
}

func TestAChangeKeepsEveryOtherByte(t *testing.T) {
	h := setUp(t)
	const rocky = "/etc/yum.repos.d/rocky.repo"
	const before = "\ufeff[baseos]\r\nenabled=0\r\n\r\n# Tools.\r\n[crb]\r\nbaseurl = https://a.example\r\n  https://b.example\r\n; enabled=1\r\n"
	h.Write(rocky, before+"enabled = False\r\nexcludepkgs=a,\r\n\tb")
	h.Plans("{name: crb, enabled: false, exclude: [a, b]}", "none")
	h.Applies("{name: crb, enabled: true, priority: 3}", "update: ./rocky.repo content")
	testbed.Equal(t, "the file", h.Read(rocky), before+"enabled=1\r\nexcludepkgs=a,\r\n\tb\r\npriority=3\r\n")
	testbed.Equal(t, "it may be pending", h.PlanFails("{name: epel, enabled: true}", "does not exist", "baseurl").Missing != "", true)
}

func TestRepositoriesShareAFile(t *testing.T) {
	h := setUp(t)
	h.Applies(plain, "create: mode + 0644; content")
	first := h.Read(file)
	const second = "{name: testing, file: vendor, metalink: 'https://vendor.example/m', enabled: false}"
	h.Applies(second, "create: content")
	h.RequireEmpty(plain, "beside another")
	h.PlanFails("{name: testing, baseurl: 'https://other.example'}", "declare `file: vendor`")
	h.PlanFails("{name: testing, state: absent}", "declare `file: vendor`")
	h.Applies("{name: testing, file: vendor, state: absent}", "delete: content")
	testbed.Equal(t, "the file", h.Read(file), first)
}

func TestADefinitionDropsWhatItDoesNotDeclare(t *testing.T) {
	h := setUp(t)
	const same = "[vendor]\n# Theirs.\nbaseurl='https://vendor.example/el'\n"
	h.Write(file, same)
	h.Plans(plain, "none")
	h.Write(file, same+"sslverify=0\n")
	h.Write("/etc/dnf/dnf.conf", "[main]\ngpgcheck=False\n")
	h.RequireEmpty(h.Exports("vendor")[0], "after export")
	h.Applies(plain, "update: content")
	testbed.Equal(t, "the file", h.Read(file), same+"gpgcheck=1\n")
}

func TestARepositoryFailsUntilDnfCanUseIt(t *testing.T) {
	h := setUp(t)
	h.dnf.Unreachable = []string{"vendor"}
	h.ApplyFails(plain, "dnf cannot use the repository", "repomd.xml")
	h.dnf.Unreachable = nil
	h.Applies(plain, "run")
	h.Calls()
	h.Plans(plain, "none")
	testbed.Same(t, "the calls", h.Calls())
}

func TestAnAddressWithCredentialsIsPrivate(t *testing.T) {
	for _, address := range []string{"https://reader:hunter2@vendor.example", "https://vendor.example/?a=b&auth_token=hunter2"} {
		h := setUp(t)
		h.Converge(plain)
		plan := h.Converge(fmt.Sprintf("{name: vendor, baseurl: %q}", address))
		testbed.Equal(t, "the diff is hidden", plan.Changes[len(plan.Changes)-1].Private, true)
		testbed.Equal(t, "the mode", h.Mode(file), 0o600)
	}
}

func TestAHostWithoutDnfHasNoRepositories(t *testing.T) {
	m := hosttest.New(t)
	d := m.Driver(dnfrepository.Kind(m.System, dnf.New(m.System)))
	testbed.Same(t, "the export", d.Exports())
	testbed.Equal(t, "the removal", d.Plan("{name: vendor, state: absent}").Action, modules.None)
	d.PlanFails(plain, "this system has no dnf")
}

func TestSpecsThatCouldBeMisreadAreRefused(t *testing.T) {
	setUp(t).Checks([]hosttest.CheckCase{
		{Spec: "{name: 'copr:example.org:a:b', baseurl: '$mirror/el'}"},
		{Spec: "{name: a}", Field: "name"},
		{Spec: "{name: main, enabled: true}", Field: "name"},
		{Spec: "{name: a, file: a.repo, enabled: true}", Field: "file"},
		{Spec: "{name: a, baseurl: /srv/rpms}", Field: "baseurl"},
		{Spec: "{name: a, gpgkey: 'https://a.example/my key'}", Field: "gpgkey"},
		{Spec: `{name: a, description: "a\ngpgcheck=0"}`, Field: "description"},
		{Spec: "{name: a, password: 'ends in a space '}", Field: "password"},
		{Spec: "{name: a, options: {'[b]': c}}", Field: "options"},
		{Spec: "{name: a, options: {excludepkgs: c}}", Field: "options"},
		{Spec: "{name: a, key: 'https://a.example/key'}", Field: "key"},
		{Spec: "{name: a, key_source: 'https://a.example/key'}", Field: "key_source"},
	})
}
