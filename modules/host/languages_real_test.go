//go:build real

package host_test

import (
	"crypto/sha1"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// TestRealLanguages runs Debian's npm, gem and composer against a registry that it fills itself.
func TestRealLanguages(t *testing.T) {
	if !testbed.InsideDebian(t, func(d *testbed.Debian) {
		d.Offer("languages")
		d.Install("npm", "ruby", "composer")
		for _, kind := range strings.Fields("npm gem composer") {
			d.Write("/root/manual/"+kind, testbed.Manual(t, "docs/kinds/host/"+kind+".md").Take("    "+kind+":"), 0o644)
		}
	}) {
		return
	}
	sh(t, "mkdir -p /srv/registry/gems /srv/registry/quick/Marshal.4.8; useradd -m dev")
	server := httptest.NewServer(http.FileServer(http.Dir("/srv/registry")))
	t.Cleanup(server.Close)
	for name, test := range map[string]func(*testing.T, string){"npm": testNpm, "gem": testGem, "composer": testComposer} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, server.URL)
		})
	}
}

// publishToNpm offers some versions of a package, each of which has a program that prints its version.
func publishToNpm(t *testing.T, registry, name, fields string, versions ...string) {
	var entries []string
	for _, version := range versions {
		dir, file := t.TempDir(), strings.NewReplacer("/", "-", "@", "").Replace(name)+"-"+version+".tgz"
		manifest := fmt.Sprintf(`"name": %q, "version": %q%s`, name, version, fields)
		testbed.Write(t, dir+"/package/package.json", "{"+manifest+"}", 0o644)
		testbed.Write(t, dir+"/package/run", "#!/bin/sh\necho "+version+"\n", 0o755)
		sh(t, fmt.Sprintf("tar -C %s -czf /srv/registry/%s package", dir, file))
		sum := sha1.Sum([]byte(testbed.Read(t, "/srv/registry/"+file)))
		entries = append(entries, fmt.Sprintf(`%q: {%s, "dist": {"tarball": "%s/%s", "shasum": "%x"}}`, version, manifest, registry, file, sum))
	}
	testbed.Write(t, "/srv/registry/"+name, fmt.Sprintf(`{"name": %q, "dist-tags": {"latest": %q}, "versions": {%s}}`,
		name, versions[len(versions)-1], strings.Join(entries, ",")), 0o644)
}

func testNpm(t *testing.T, registry string) {
	publishToNpm(t, registry, "pm2", `, "bin": {"pm2": "run"}`, "5.1.0", "6.0.0")
	publishToNpm(t, registry, "@tea/pot", `, "dependencies": {"pm2": "5"}`, "1.0.0")
	from := "registry: '" + registry + "'"
	moduletest.Run(moduletest.Scenario{
		Driver: driver(t, "npm"), Spec: "{name: pm2, version: '^6', " + from + "}", Absent: "{name: pm2, state: absent}",
		Observe: observe(t, "pm2"), Verify: verify(t, `test "$(pm2)" = 6.0.0`),
		Drifts: map[string]moduletest.Drift{"version": {Paths: []string{"pm2"}, Do: func() {
			s := example(t, "npm")
			s.prefix = []string{"npm_config_registry=" + registry}
			s.converge("process-manager=update")
		}}},
		Inert: []string{"registry"}, Break: looped(t, "/usr/local/lib/node_modules"), Export: []string{},
	})
	s := newState(t, `
packages: {npm: {path: /srv/site, user: dev, `+from+`}}
site: {directory: {path: /srv/site, owner: dev}}
list: {file: {path: /srv/site/package.json, owner: dev, content: '{"dependencies": {"@tea/pot": "1"}, "devDependencies": {"pm2": "5"}}'}}
own: {npm: {name: pm2, user: dev, `+from+`}}`)
	equal(t, s.converge("site=create list=create packages=create own=create").byID["packages"].changes(), "@tea/pot: - -> 1")
	equal(t, sh(t, "/home/dev/.local/bin/pm2; find /srv/site ! -user dev; rm -r /srv/site/node_modules/pm2"), "6.0.0")
	equal(t, s.converge("packages=create").byID["packages"].changes(), "pm2: - -> 5.1.0")
	contains(t, sh(t, "trueup export npm /srv/site"), "user: dev")
	s.set("it: {npm: {name: pm2@6, path: /srv/site, user: dev, " + from + "}}").converge("it=update")
	contains(t, s.set("it: {npm: {name: other, path: /srv/site}}").run("plan", "it=failed").byID["it"].Error, "user: dev")
	contains(t, s.set("it: {npm: {name: other, "+from+"}}").run("apply", "it=failed").byID["it"].Error, "404")
}

// looped is unreadable for tests that run side by side.
func looped(t *testing.T, path string) func() func() {
	return func() func() {
		sh(t, fmt.Sprintf("mv %s %[1]s.aside; ln -s %[1]s %[1]s", path))
		return shell(t, fmt.Sprintf("rm %s; mv %[1]s.aside %[1]s", path))
	}
}

// buildGems fills the registry, with the index that gem falls back on.
const buildGems = `require "rubygems/package"; require "zlib"
specs = [["puma", "6.4.1"], ["puma", "7.0.0"], ["tea-2", "1.0"]].map do |name, version|
  spec = Gem::Specification.new(name, version) { |s| s.summary = name; s.authors = ["a"]; s.add_dependency("puma", "~> 6.0") if name != "puma" }
  Gem::Package.build(spec, true, false, "gems/#{spec.file_name}")
  File.binwrite("quick/Marshal.4.8/#{spec.full_name}.gemspec.rz", Zlib.deflate(Marshal.dump(spec)))
  [spec.name, spec.version, "ruby"]
end
{"specs" => specs, "latest_specs" => specs.drop(1), "prerelease_specs" => []}.each { |file, list| File.binwrite("#{file}.4.8.gz", Zlib.gzip(Marshal.dump(list))) }`

func testGem(t *testing.T, registry string) {
	testbed.Run(t, "ruby", "-C", "/srv/registry", "-e", buildGems)
	from := "registry: '" + registry + "'"
	const listed = "ls /var/lib/gems/*/specifications"
	moduletest.Run(moduletest.Scenario{
		Driver: driver(t, "gem"), Spec: "{name: puma, version: '> 6.9, < 8', " + from + "}", Absent: "{name: puma, state: absent}",
		Observe: observe(t, listed), Verify: verify(t, `ruby -e 'gem "puma", "7.0.0"'`),
		Drifts: map[string]moduletest.Drift{"version": {Paths: []string{"puma"}, Do: shell(t, "rm /var/lib/gems/*/specifications/puma-*")}},
		Inert:  []string{"registry"}, Export: []string{},
		Break: func() func() { return looped(t, sh(t, "echo /var/lib/gems/*/specifications"))() },
	})
	s := newState(t, "keeper: {user: {name: keeper}}\nit: {gem: {name: tea-2, user: keeper, "+from+"}}")
	s.converge("keeper=create it=create")
	equal(t, sh(t, "find /home/keeper -user keeper -name '*.gemspec' -path '*/specifications/*' -printf '%f\n' | sort"), "puma-6.4.1.gemspec\ntea-2-1.0.gemspec")
	contains(t, s.set("it: {gem: {name: puma, user: keeper, state: absent}}").run("apply", "it=failed").byID["it"].Error, "depend")
	s.set("it: {gem: {name: [tea-2, puma], user: keeper, state: absent}}").converge("it=delete")
	contains(t, s.set("it: {gem: {name: json, state: absent}}").run("plan", "it=failed").byID["it"].Error, "not gem's to remove")
	contains(t, s.set("it: {gem: {name: other, "+from+"}}").run("apply", "it=failed").byID["it"].Error, "Could not find")
	testbed.Write(t, "/etc/gemrc", ":sources:\n- "+registry+"\n", 0o644)
	example(t, "gem").converge("web-server=create")
	equal(t, sh(t, listed), "puma-6.4.1.gemspec\npuma-7.0.0.gemspec")
}

func testComposer(t *testing.T, _ string) {
	for _, p := range [][2]string{{"leaf", "1.0.0"}, {"leaf", "2.0.0"}, {"pot", "1.0.0"}, {"taster", "1.0.0"}} {
		testbed.Write(t, "/srv/php/"+p[0]+p[1]+"/composer.json", fmt.Sprintf(`{"name": "tea/%s", "version": %q}`, p[0], p[1]), 0o644)
	}
	testbed.Write(t, "/srv/shop/composer.json", `{"require": {"php": "*", "tea/pot": "^1"}, "require-dev": {"tea/taster": "*"},
		"repositories": [{"packagist.org": false}, {"type": "path", "url": "/srv/php/*", "options": {"symlink": false}}]}`, 0o644)
	sh(t, "chown -R www-data /srv/shop")
	project := example(t, "composer")
	equal(t, project.converge("shop-libraries=create").byID["shop-libraries"].changes(), "tea/pot: - -> ^1")
	equal(t, sh(t, "ls /srv/shop/vendor/tea; find /srv/shop ! -user www-data; rm -r /srv/shop/vendor/tea/pot"), "pot")
	equal(t, project.converge("shop-libraries=create").byID["shop-libraries"].changes(), "tea/pot: - -> 1.0.0")
	const shop = "path: /srv/shop, user: www-data"
	moduletest.Run(moduletest.Scenario{
		Driver: driver(t, "composer"), Spec: "{name: tea/leaf, version: ^1, " + shop + "}", Absent: "{name: tea/leaf, state: absent, " + shop + "}",
		Observe: observe(t, "cat /srv/shop/vendor/tea/leaf/*"), Verify: verify(t, "grep 1.0.0 /srv/shop/vendor/tea/leaf/composer.json"),
		Drifts: map[string]moduletest.Drift{"version": {Paths: []string{"tea/leaf"}, Do: func() {
			newState(t, "it: {composer: {name: 'tea/leaf:^2', "+shop+"}}").converge("it=update")
		}}},
		Break: looped(t, "/srv/shop/vendor"), Export: []string{"/srv/shop"},
	})
	s := newState(t, "it: {composer: {dev: true, "+shop+"}}")
	equal(t, s.converge("it=create").byID["it"].changes(), "tea/taster: - -> 1.0.0")
	contains(t, s.set("it: {composer: {name: tea/other, "+shop+"}}").run("apply", "it=failed").byID["it"].Error, "tea/other")
}
