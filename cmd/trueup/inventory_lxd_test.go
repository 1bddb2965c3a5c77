package main

import (
	"encoding/json/v2"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/engine/fleet"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// inventoried has one name in two projects, a stopped instance, and keys that must stay text or stay out.
const inventoried = `
  shop: {lxd.project: {name: my-shop, config: {features.images: false, features.profiles: false}}}
  front: {lxd.profile: {name: front.end, config: {user.tier: front}}}
  web:
    lxd.instance:
      name: web
      image: one
      profiles: [default, front.end]
      config:
        user.roles: web, cache
        user.note: "{{ 6 * 7 }} $${{ 6 * 7 }}"
        user.port: "0644"
        user.ansible_host: elsewhere
        user.trueup_host: elsewhere
        user.user-data: "#cloud-config\npassword: MARKER"
        user.db_password: MARKER
        user.api-key: MARKER
  other: {lxd.instance: {name: web, project: my-shop, image: one, config: {user.roles: web}}}
  off: {lxd.instance: {name: db, image: one, status: stopped}}`

func (w *workbench) listing(args ...string) *fleet.Listing {
	w.t.Helper()
	var listing fleet.Listing
	out := w.run(0, append([]string{"inventory"}, args...)...).omits("MARKER", "warning")
	testbed.Must(w.t, json.Unmarshal(out.stdout.Bytes(), &listing))
	return &listing
}

func (w *workbench) requireHosts(want string, args ...string) {
	w.t.Helper()
	testbed.Equal(w.t, "the hosts", strings.Join(lists.SortedKeys(w.listing(args...).Meta.HostVars), " "), want)
}

// requireInventoried holds for the fake and for LXD alike.
func requireInventoried(w *workbench) {
	t := w.t
	listing := w.listing("-i", "lxd://")
	var groups []string
	for _, name := range lists.SortedKeys(listing.Groups) {
		groups = append(groups, name+"="+strings.Join(listing.Groups[name].Hosts, ","))
	}
	testbed.Same(t, "the groups", groups, "all=", "profile_default=db,web,web.my-shop", "profile_front_end=web",
		"project_default=db,web", "project_my_shop=web.my-shop", "status_running=web,web.my-shop", "status_stopped=db",
		"type_container=db,web,web.my-shop", "user_ansible_host_elsewhere=web", "user_port_0644=web", "user_roles_cache=web",
		"user_roles_web=web,web.my-shop", "user_tier_front=web", "user_trueup_host_elsewhere=web")
	web := listing.Meta.HostVars["web"]
	testbed.Equal(t, "ansible_host", string(web["ansible_host"]), "")
	requireParts(t, string(modules.JSON(web)), `"trueup_host":"lxd://web?project=default"`, `"note":"{{ 6 * 7 }} ${{ 6 * 7 }}"`,
		`"port":"0644"`, `"release":"1"`, `"ansible_lxd_os":"busybox"`, `"lxd_location":""`)
	w.requireHosts("web.my-shop", "-i", "lxd://?project=my-shop")
	w.requireHosts("db web web.my-shop", "-i", "lxd://?project=my-shop", "-i", "lxd://?project=default")
	w.requireHosts("web", "-i", "lxd://", "-l", "user_roles_web:!project_my_shop:!status_frozen")
	w.run(3, "inventory", "-i", "lxd://?project=nope").says("nope")
}

func TestInventoryFromAServer(t *testing.T) {
	t.Parallel()
	w, server := fakeWorkbench(t)
	w.declare(inventoried + "\n  lan: {lxd.profile: {name: default, devices: {eth0: {type: nic, nictype: p2p}}, exclusive: false}}")
	requireInventoried(w)
	server.TakeRequests()
	w.listing("-i", "lxd://")
	testbed.Same(t, "the requests", server.TakeRequests(), "GET /1.0/instances?recursion=2&all-projects=true")
	w.run(3, "inventory", "-i", "lxd://web").says("lxd://[CONNECTION:]", "--limit")
	w.run(3, "inventory", "-i", "lxd://nowhere:").says(`no remote "nowhere"`)

	w.write("group_vars/all.yaml", "colour: grey\nnote: \"{{ lxd_user.note | default('none') }}\"")
	w.write("group_vars/project_my_shop.yaml", "colour: red")
	w.write("host_vars/web.yaml", "colour: blue")
	w.write("more/hosts.yaml", "chosen: {children: {profile_front_end: }, hosts: {db: }}")
	w.write("page.j2", "{{ colour }} {{ note }} {{ lxd_user.note | default('') }} {{ ansible_lxd_project }}"+
		"{% for h in groups.user_roles_web %} {{ hostvars[h].lxd_ipv4 }} {{ hostvars[h].lxd_user.note | default('-') }}{% endfor %}")
	w.write("front.yaml", "")
	w.write("trueup.yaml", `
inputs: {colour: {type: string}}
include: [{path: front.yaml, when: "${{ 'profile_front_end' in vars.group_names }}"}]
vars: {base: "$DIR/${{ vars.lxd_name }}-${{ vars.lxd_project }}"}
resources:
  page: {file: {path: "${{ vars.base }}", template: page.j2}}
  note: {file: {path: "${{ vars.base }}.note", content: "${{ vars.note }}"}}
`)
	w.run(0, "validate", "-i", "lxd://")
	w.run(0, "apply", "-i", "lxd://", "--forks", "1").says("2 changed", "not running are left out: db (stopped)")
	const note = "{{ 6 * 7 }} ${{ 6 * 7 }}"
	const peers = " 192.0.2.10 " + note + " 192.0.2.10 -"
	testbed.Equal(t, "the page of web", testbed.Read(t, w.dir+"/web-default"), "blue "+note+" "+note+" default"+peers)
	testbed.Equal(t, "the note of web", testbed.Read(t, w.dir+"/web-default.note"), note)
	testbed.Equal(t, "the page in the shop", testbed.Read(t, w.dir+"/web-my-shop"), "red none  my-shop"+peers)
	w.run(0, "plan", "-i", "lxd://", "-i", "more/hosts.yaml", "-l", "chosen,&status_running").says("1 unchanged").omits("left out")
	w.run(3, "plan", "-i", "lxd://", "-l", "db").says("none of the chosen instances is running: db (stopped)")

	w.write("trueup.yaml", "connections: {far: {lxdd: {}}}")
	w.run(3, "inventory", "-i", "lxd://").says("lxdd")

	far, _ := fakeWorkbench(t)
	far.declare("\n  web: {lxd.instance: {name: web, image: one}}")
	w.write("trueup.yaml", "connections: {far: {lxd: {socket: "+far.socket+"}}}")
	w.requireHosts("web", "-i", "lxd://far:")
	w.requireHosts("db far:web web web.my-shop", "-i", "lxd://far:", "-i", "lxd://")
	w.requireHosts("far:web", "-i", "lxd://far:", "-i", "lxd://", "-l", "far:web")

	w.declare(`
  twin: {lxd.project: {name: my.shop, config: {features.images: false, features.profiles: false}}}
  web: {lxd.instance: {name: web, project: my.shop, image: one}}`)
	w.run(3, "inventory", "-i", "lxd://").says("would both be the group project_my_shop")
}
