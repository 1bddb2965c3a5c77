package project

import (
	"encoding/json/v2"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestEachBuiltInKeyHasAForm(t *testing.T) {
	for entity, known := range builtInCatalogs() {
		for key, info := range known {
			form, checked := forms[info.form]
			unknownForm := !checked && info.form != "text"
			badDefault := checked && info.Default != "" && form.check(info.Default) != nil
			if unknownForm || badDefault {
				t.Errorf("%s %s: %+v", entity, key, info)
			}
		}
	}
}

func TestAServersListingSaysWhichKeysItHas(t *testing.T) {
	var listing api.MetadataConfiguration
	testbed.Must(t, json.Unmarshal([]byte(`{"configs": {
		"instance": {"a": {"keys": [{"boot.mode": {}}, {"cloud-init.ssh-keys.KEYNAME": {}}, {"limits.hugepages.1GB": {}}]}},
		"server": {"a": {"keys": [{"storage.project.{name}.images_volume": {}}, {"acme.agree_tos": {"type": "bool", "defaultdesc": "\u0060false\u0060"}}]}},
		"device-nic-ovn": {"a": {"keys": [{"nested": {}}]}}}}`), &listing))
	of := func(entity string) Catalog { return listedCatalog(&listing, entity, builtInCatalogs()[entity]) }
	for entity, want := range map[string]map[string]bool{
		"instance": {
			"boot.mode": true, "cloud-init.ssh-keys.me": true, "limits.kernel.nofile": true, "limits.hugepages.1GB": true,
			"limits.hugepages.9GB": false, "limits.network.priority": false,
		},
		"server":     {"storage.project.shop.images_volume": true, "storage.project.shop.other": false, "core.trust_password": false},
		"device-nic": {"nested": true, "nictype": true, "nseted": false},
	} {
		for key, has := range want {
			if of(entity).has(key) != has {
				t.Errorf("%s has %s: %v", entity, key, !has)
			}
		}
	}
	got := of("server")["acme.agree_tos"]
	if got != (KeyInfo{"bool", "false"}) || of("project") != nil {
		t.Errorf("the switch is %+v, and an entity that is not listed has %v", got, of("project"))
	}
}

func TestKeysThatMayHoldASecret(t *testing.T) {
	for key, want := range map[string]bool{
		"network.ovn.client_key": true, "maas.api.key": true, "core.proxy_https": true, "bgp.peers.a.password": true, "oidc.client.secret": true,
		"core.remote_token_expiry": false, "core.proxy_ignore_hosts": false,
	} {
		if IsPrivate(key) != want {
			t.Errorf("%s is private: %v", key, !want)
		}
	}
}
