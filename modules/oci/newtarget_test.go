package oci_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// secrecy is how a registry hides from a mere reader that a repository does not exist.
type secrecy struct {
	// realm is the path of the token service. Either that or the registry gives the status.
	realm                 string
	byService, byRegistry int
}

// hide puts the registry behind tokens, each of which is its scope. It counts those that allow a push.
func (s *site) hide(how secrecy) *atomic.Int64 {
	var pushTokens atomic.Int64
	hidden := func(scope string) bool {
		parts := strings.Split(scope, ":")
		return len(parts) == 3 && (parts[1] == "closed" || parts[2] == "pull" && s.tags(parts[1]) == nil)
	}
	s.proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+how.realm+`"`)
		scope := r.URL.Query().Get("scope")
		token, given := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		switch {
		case r.URL.Path == how.realm && how.byService != 0 && hidden(scope):
			w.WriteHeader(how.byService)
		case r.URL.Path == how.realm:
			pushTokens.Add(int64(strings.Count(scope, "push")))
			_, _ = fmt.Fprintf(w, `{"token": %q}`, scope)
		case !given:
			w.WriteHeader(http.StatusUnauthorized)
		case hidden(token):
			w.WriteHeader(how.byRegistry)
		default:
			next.ServeHTTP(w, r)
		}
	})
	return &pushTokens
}

func TestARepositoryThatIsHiddenUntilItExists(t *testing.T) {
	for title, how := range map[string]secrecy{
		"403":                      {realm: "/token", byRegistry: 403},
		"401":                      {realm: "/token", byRegistry: 401},
		"403 by the token service": {realm: "/token", byService: 403},
		"404 by the token service": {realm: "/token", byService: 404},
	} {
		t.Run(title, func(t *testing.T) {
			from, to := inMemory(false)(t), inMemory(false)(t)
			digest := from.push("app:1", newImage())
			pushTokens := to.hide(how)
			tag := func(repository, more string) string {
				return fmt.Sprintf("{repository: %q, tag: stable, %s}", to.at(repository), more)
			}

			if driver(t, "oci.image").Plan(copySpec(to.at("none:1"), from.at("app:2"))).Error == nil || pushTokens.Load() > 0 {
				t.Error("a source that is hidden was read, or asked for the right to push")
			}
			denied := driver(t, "oci.image").Plan(copySpec(from.at("app:1"), to.at("closed:1"))).Error
			moduletest.Fails(t, denied, fmt.Sprint(how.byService+how.byRegistry))
			driver(t, "oci.tag").RequireEmpty(tag("none", "state: absent"), "with no repository")
			moduletest.Fails(t, driver(t, "oci.tag").Plan(tag("none", "points_to: '1'")).Error, "does not exist")

			// What follows the first copy can be planned before it.
			pending := new(modules.Pending).Layer()
			pending.Add(driver(t, "oci.image").Plan(copySpec(from.at("app:1"), to.at("image:1"))).Effects)
			for kind, spec := range map[string]string{"oci.tag": tag("image", "points_to: '1'"), "oci.repository": copySpec(to.at("image"), from.at("back"))} {
				d := driver(t, kind)
				d.Env.Pending = pending
				plan := d.Plan(spec)
				testbed.Equal(t, fmt.Sprint("the action of ", kind, ", with the error ", plan.Error), plan.Action, modules.Create)
			}

			driver(t, "oci.image").Converge(copySpec(from.at("app:1"), to.at("image:1")))
			driver(t, "oci.repository").Converge(copySpec(from.at("app"), to.at("mirror")))
			testbed.Must(t, to.whole("image:1", digest))
			testbed.Must(t, to.whole("mirror:1", digest))
			pushTokens.Store(0)
			driver(t, "oci.repository").RequireEmpty(copySpec(from.at("app"), to.at("mirror")), "once it exists")
			testbed.Equal(t, "tokens to push that such a plan asks for", pushTokens.Load(), 0)
		})
	}
}

func TestAPlanDoesNotMakeQuayCreateARepository(t *testing.T) {
	from, to := inMemory(false)(t), inMemory(false)(t)
	from.push("app:1", newImage())
	pushTokens := to.hide(secrecy{realm: "/v2/auth", byRegistry: 401})
	moduletest.Fails(t, driver(t, "oci.image").Plan(copySpec(from.at("app:1"), to.at("new:1"))).Error, "not created yet")
	testbed.Equal(t, "tokens to push", pushTokens.Load(), 0)
}

func TestOnlyARegistryWithNoListsGetsAnIndexOfReferrers(t *testing.T) {
	for _, lists := range []bool{true, false} {
		for _, code := range []string{"NAME_UNKNOWN", "MANIFEST_UNKNOWN", "NOT_FOUND"} {
			t.Run(fmt.Sprint(code, " with lists ", lists), func(t *testing.T) {
				from, to, image := inMemory(true)(t), inMemory(lists)(t), newImage()
				subject := from.push("app:1", image)
				referrer := digestOf(from.refer("app", image))
				to.proxy.Inject(on("GET", "/referrers/", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
					if lists && to.digest("new@"+subject) != "" {
						next.ServeHTTP(w, r)
						return
					}
					w.WriteHeader(http.StatusNotFound)
					_, _ = fmt.Fprintf(w, `{"errors": [{"code": %q}]}`, code)
				}))
				plan := driver(t, "oci.image").Converge(copySpec(from.at("app:1"), to.at("new:1")))
				want := []string{"1"}
				if !lists {
					want = append(want, strings.Replace(subject, ":", "-", 1))
				}
				testbed.Same(t, "the tags", to.tags("new"), want...)
				testbed.Same(t, "the referrers", to.referrers("new", subject), referrer)
				if code != "NOT_FOUND" {
					testbed.Same(t, "the changes", moduletest.Paths(plan), "digest", "referrers."+referrer)
					testbed.Equal(t, "the plan tells of the tag", strings.Contains(plan.Notice, "no referrers API"), true)
				}
			})
		}
	}
}
