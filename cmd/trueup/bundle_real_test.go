//go:build real

package main

import (
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestRealBundleBehindTLSAndALogin(t *testing.T) {
	p := newPuller(t)
	login := func(r *testbed.Registry, password string) {
		p.write(".docker/config.json", fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, r.Host, base64.StdEncoding.EncodeToString([]byte(r.Username+":"+password))))
	}
	p.env = append(p.env, "DOCKER_CONFIG=", "XDG_CONFIG_HOME=")
	// The registry stops when this part ends.
	t.Run("up", func(up *testing.T) {
		p.T = up
		r := testbed.StartRegistry(up, testbed.RegistryOptions{TLS: true, Login: true})
		p.ref = "oci://" + r.Host + "/site:prod"
		login(r, r.Password)
		p.refuses(exitFailed, "certificate", "apply", p.ref)
		p.write(".config/containers/certs.d/"+r.Host+"/ca.crt", testbed.Read(up, r.CA))
		p.publish("1", "")
		p.run(0, "apply", p.ref)
		p.publish("2", "")
		p.run(0, "apply", p.ref)
		login(r, "revoked")
		p.refuses(exitFailed, "log in", "apply", p.ref)
	})
	p.T = t
	p.write("out", "drift")
	p.refuses(0, "the registry is down", "apply", p.ref)
	p.holds("out", "2")
}
