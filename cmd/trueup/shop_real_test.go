//go:build real

package main

import (
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestRealShopExample(t *testing.T) {
	host := testbed.StartDebian(t)
	host.Offer("shop")
	host.Push(testbed.Root(t)+"/examples/shop", "/root/shop")
	sh := func(script string) string {
		return strings.TrimSpace(host.Run(`SHOP_PASSWORD=it's a "secret"`, "sh", "-ec", "cd /root/shop; "+script))
	}
	testbed.Equal(t, "the plan shows the password", sh("trueup plan >/root/plan; grep -c 's a .secret' /root/plan || true"), "0")
	sh("trueup apply >&2; trueup plan --detailed-exitcode >&2")
	testbed.Equal(t, "the page", sh("curl -fsS http://shop.example/"), "<h1>Opening soon</h1>")
	testbed.Equal(t, "the server's header", sh("curl -sI http://shop.example/ | grep ^Server"), "Server: nginx")
	query := `. /srv/shop/.env; PGPASSWORD=$DATABASE_PASSWORD psql -At -h 127.0.0.1 -U "$DATABASE_USER" -c 'show max_connections'`
	testbed.Equal(t, "what the application reads", sh(query), "50")
	testbed.Equal(t, "closing policies", sh("nft list table inet trueup | grep -c 'policy drop'"), "1")
}
