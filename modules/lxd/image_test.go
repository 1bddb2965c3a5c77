package lxd

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func (l *lab) aliasTarget(name string) string {
	l.Helper()
	return query[api.ImageAliasesEntry](l, l.daemon, "/images/aliases/"+name).Target
}

func aliasesFollowTheSource(t *testing.T, b backend) {
	l := newLab(t, b.start(t))
	first := b.image(t, "1").Whole
	second := b.image(t, "2").Whole
	l.changes(`image {aliases: [a, b], source: {file: `+first+`}}`, modules.Create, "fingerprint", "aliases.a", "aliases.b")
	l.refuses(`image {fingerprint: `+sum(t, second)+`, source: {file: `+first+`}}`, "the source holds the image "+sum(t, first))

	// A new image takes the alias over, and the old one stays.
	l.changes(`image {aliases: [a], source: {file: `+second+`}}`, modules.Update, "fingerprint", "aliases.a")
	testbed.Equal(t, "the image of a", l.aliasTarget("a"), sum(t, second))
	testbed.Equal(t, "the image of b", l.aliasTarget("b"), sum(t, first))

	l.changes(`image {aliases: [b, c]}`, modules.Update, "aliases.c")
	l.contains(l.changes(`image {aliases: [b], state: absent}`, modules.Delete, "aliases.b").Reason, "the image stays")
	l.contains(l.with(pruned).plan(`image {fingerprint: `+sum(t, first)+`, state: absent}`).Notice, "pruned only by its aliases")
	l.changes(`image {source: {file: `+first+`}, state: absent}`, modules.Delete, "fingerprint")
	testbed.Equal(t, "the images that are left", len(*query[[]api.Image](t, l.daemon, "/images?recursion=1")), 1)
}

func imageComesFromEachSource(t *testing.T, b backend) {
	l := readyLab(t, b)
	direct := b.image(t, "direct").Whole
	pointed := b.image(t, "pointed").Whole
	routes := http.NewServeMux()
	routes.HandleFunc("/direct", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, direct) })
	routes.HandleFunc("/pointed", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, pointed) })
	routes.HandleFunc("/pointer", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("LXD-Image-URL", "http://"+r.Host+"/pointed")
		w.Header().Set("LXD-Image-Hash", sum(t, pointed))
	})
	web := httptest.NewServer(routes)
	defer web.Close()
	l.refuses(`image {aliases: [a], source: {url: `+web.URL+`/typo}}`, "404")
	l.refuses(`image {aliases: [a], source: {url: `+web.URL+`/direct}}`, "declare the whole `fingerprint`")
	l.converge(`image {aliases: [a], fingerprint: ` + sum(t, direct) + `, source: {url: ` + web.URL + `/direct}}`)
	testbed.Equal(t, "the image at a URL", l.aliasTarget("a"), sum(t, direct))
	l.converge(`image {aliases: [b], source: {url: ` + web.URL + `/pointer}}`)
	testbed.Equal(t, "the image that a URL points at", l.aliasTarget("b"), sum(t, pointed))

	streamed := b.image(t, "streamed")
	source := "simplestreams: " + newStream(t, streamed).source()
	l.refuses(`image {aliases: [c], source: {`+source+`, alias: typo}}`, `has no container image "typo"`)
	l.converge(`image {aliases: [c], source: {` + source + `, alias: busybox/stable}}`)
	testbed.Equal(t, "the image of a stream", l.aliasTarget("c"), sum(t, streamed.Metadata, streamed.Rootfs))

	far := newLab(t, b.start(t))
	far.connections = "near: {lxd: {socket: " + l.tap.socket + "}}"
	far.refuses(`image {aliases: [d], source: {connection: near, image: typo}}`, `the image "typo"`)
	far.refuses(`image {aliases: [d], auto_update: true, source: {connection: near, image: busybox}}`, "only update an image that is public")
	far.converge(`image {aliases: [d], source: {connection: near, image: busybox}}`)
	testbed.Equal(t, "the image of another server", far.aliasTarget("d"), l.aliasTarget("busybox"))
}
