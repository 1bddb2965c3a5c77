//go:build real

package host_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const fromWheels = "index_url: none, find_links: /srv/my wheels"

// buildWheel offers a package with one module, which knows its version.
func buildWheel(t *testing.T, name, version, fields string) {
	info := name + "-" + version + ".dist-info/"
	files := map[string]string{
		name + ".py":      fmt.Sprintf("version = %q\n", version),
		info + "METADATA": fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n%s\n", name, version, fields),
		info + "WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "RECORD":   fmt.Sprintf("%s.py,,\n%sMETADATA,,\n%[2]sWHEEL,,\n%[2]sRECORD,,\n", name, info),
	}
	var wheel bytes.Buffer
	archive := zip.NewWriter(&wheel)
	for path, text := range files {
		testbed.Sure(io.WriteString(testbed.Sure(archive.Create(path)), text))
	}
	testbed.Must(t, archive.Close())
	testbed.Write(t, "/srv/my wheels/"+name+"-"+version+"-py3-none-any.whl", wheel.String(), 0o644)
}

func testPipOnABareHost(t *testing.T) {
	sh(t, "mkdir -m 755 '/srv/my wheels'")
	buildWheel(t, "Tea_Leaf", "1.0", "")
	buildWheel(t, "Tea_Leaf", "2.0", "")
	buildWheel(t, "teapot", "3.1", "Requires-Dist: tea-leaf\n")
	s := newState(t, `
python: {package: {name: [python3-venv, python3-pip]}}
pot: {pip: {name: teapot==3.*, virtualenv: /opt/tea, user: games, `+fromWheels+`}}`)
	s.converge("python=create pot=create")
	equal(t, sh(t, "/opt/tea/bin/python -Bc 'import Tea_Leaf; print(Tea_Leaf.version)'; find /opt/tea ! -user games"), "2.0")
	contains(t, s.set("pot: {pip: {name: other, virtualenv: /opt/tea}}").run("plan", "pot=failed").byID["pot"].Error, "user: games")

	contains(t, s.set("pot: {pip: {name: teapot}}").run("plan", "pot=failed").byID["pot"].Error, "break_system_packages")
	s.set("pot: {pip: {name: teapot, break_system_packages: true, " + fromWheels + "}}").converge("pot=create")
	contains(t, sh(t, "python3 -c 'import teapot'; trueup export pip"), "tea-leaf==2.0", "teapot==3.1")
	missing := s.set("pot: {pip: {name: coffee, break_system_packages: true, "+fromWheels+"}}").run("apply", "pot=failed")
	contains(t, missing.byID["pot"].Error, "requirement coffee")
}

func testPipConforms(t *testing.T) {
	const listed = "ls /opt/tea/lib/*/site-packages | grep -i tea_leaf"
	const pip = "setpriv --reuid=games --regid=games --clear-groups /opt/tea/bin/pip -q --no-cache-dir "
	moduletest.Run(moduletest.Scenario{
		Driver:  driver(t, "pip"),
		Spec:    "{name: tea.leaf, version: '1', virtualenv: /opt/tea, user: games, " + fromWheels + "}",
		Absent:  "{name: tea.leaf, virtualenv: /opt/tea, user: games, state: absent}",
		Observe: observe(t, listed),
		Verify:  verify(t, `/opt/tea/bin/python -Bc 'import Tea_Leaf; assert Tea_Leaf.version == "1.0"'`),
		Drifts: map[string]moduletest.Drift{
			"version": {Do: shell(t, pip+"install --no-index '/srv/my wheels/Tea_Leaf-2.0-py3-none-any.whl'"), Paths: []string{"tea-leaf"}},
		},
		Inert:  strings.Fields("user index_url find_links"),
		Break:  unreadable(t, "/opt/tea/pyvenv.cfg"),
		Export: []string{"/opt/tea"},
	})
	listing := newState(t, `
needs: {pip: {requirements: /srv/needs.txt, virtualenv: /opt/tea, user: games, `+fromWheels+`}}
list: {file: {path: /srv/needs.txt, content: "teapot~=3.0 # kept\ntea-leaf>1,<3\n"}}`)
	equal(t, listing.converge("list=create needs=update").byID["needs"].changes(), "tea-leaf: 1.0 -> >1,<3")
	buildWheel(t, "flask", "3.1.2", "")
	buildWheel(t, "gunicorn", "23.0", "")
	s := example(t, "pip")
	s.prefix = []string{"PIP_NO_INDEX=1", "PIP_FIND_LINKS=file:///srv/my%20wheels"}
	s.converge("api-libraries=create")
}

func testPipFollowsTheIndex(t *testing.T) {
	buildWheel(t, "kettle", "1.0", "Provides-Extra: loud\nRequires-Dist: whistle; extra == 'loud'\n")
	buildWheel(t, "whistle", "1.0", "")
	const own = "user: brewer, break_system_packages: true, " + fromWheels
	s := newState(t, "brewer: {user: {name: brewer}}\nit: {pip: {name: kettle, "+own+"}}")
	s.converge("brewer=create it=create")
	equal(t, sh(t, "cd /home/brewer/.local/lib/*/site-packages; stat -c %U kettle.py; ls | grep whistle || true"), "brewer")
	buildWheel(t, "kettle", "2.0", "Provides-Extra: loud\nRequires-Dist: whistle; extra == 'loud'\n")
	buildWheel(t, "kettle", "3.0", "")
	testbed.Write(t, "/srv/limits.txt", "kettle===1.0\n", 0o644)
	loud := s.set("it: {pip: {name: 'kettle[loud]', constraints: /srv/limits.txt, " + own + "}}").converge("it=update")
	equal(t, loud.byID["it"].changes(), "kettle[loud]: - -> installed")

	s.set("it: {pip: {name: kettle<3, state: latest, "+own+"}}").run("plan", "it=deferred", "--no-exec")
	equal(t, s.converge("it=update").byID["it"].changes(), "kettle: 1.0 -> 2.0")
	s.set("it: {pip: {name: [kettle, teapot], state: absent, " + own + "}}").converge("it=delete")
	sh(t, "python3 -c 'import teapot'; userdel -r brewer")
}
