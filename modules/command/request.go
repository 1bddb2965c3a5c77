package command

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/download"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

type requestSpec struct {
	URL    string                   `json:"url"`
	JSON   jsontext.Value           `json:"json"`
	Form   map[string]textlist.List `json:"form"`
	Unless *requestGuard            `json:"unless"`
	OnlyIf *requestGuard            `json:"only_if"`
	Always bool                     `json:"always"`

	httpSpec
}

type (
	requestItem  = modules.Item[requestSpec, struct{}]
	requestBatch = modules.Batch[requestSpec, struct{}]
)

func requestKind() modules.Kind {
	return modules.Define(modules.Definition[requestSpec, struct{}]{
		Info:  modules.Info{Name: "request", Schema: schemas.Of("request"), Actions: []string{"restart", "reload"}},
		Check: checkCall,
		Plan:  func(ctx context.Context, b requestBatch) []modules.Plan { return b.PlanEach(ctx, planCall) },
		Apply: func(ctx context.Context, b requestBatch) []modules.Result {
			ctx, cancel := b.Limit(ctx, modules.ReadLimit)
			defer cancel()
			return b.ApplyEach(ctx, makeCall)
		},
	})
}

// call gives the request that changes something, with its body encoded.
func (s *requestSpec) call() *httpSpec {
	call := s.httpSpec
	call.HTTP = s.URL
	call.addressField = "url"
	call.Method = cmp.Or(s.Method, http.MethodPost)
	switch {
	case s.JSON != nil:
		call.Body = string(s.JSON)
		call.suggestHeader("Content-Type", "application/json")
	case s.Form != nil:
		form := url.Values{}
		for name, values := range s.Form {
			form[name] = values
		}
		call.Body = form.Encode()
		call.suggestHeader("Content-Type", "application/x-www-form-urlencoded")
	}
	return &call
}

// suggestHeader adds a header, unless the spec has it in any spelling.
func (s *httpSpec) suggestHeader(name, value string) {
	for declared := range s.Headers {
		if strings.EqualFold(declared, name) {
			return
		}
	}
	headers := map[string]string{name: value}
	maps.Copy(headers, s.Headers)
	s.Headers = headers
}

// credentialWords are those by which a header's name, a query or a body gives away that it proves who is asking.
var credentialWords = []string{"authorization", "cookie", "password", "secret", "token", "apikey", "api-key", "api_key"}

// hasCredentials reports whether a call says who makes it. Its answer is then not for everyone, and may be a token itself.
func (s *httpSpec) hasCredentials() bool {
	address, err := url.Parse(s.HTTP)
	if err != nil {
		return false // It is never sent.
	}
	if s.Username != "" || s.Cert != "" || address.User != nil {
		return true
	}
	parts := append(lists.SortedKeys(s.Headers), address.RawQuery, s.Body)
	sent := strings.ToLower(strings.Join(parts, " "))
	return slices.ContainsFunc(credentialWords, func(word string) bool { return strings.Contains(sent, word) })
}

func isGuarded(it *requestItem) bool {
	return it.Spec.Unless != nil || it.Spec.OnlyIf != nil || it.Waits("unless") || it.Waits("only_if")
}

func checkCall(it *requestItem) modules.Checked {
	s := &it.Spec
	// The server may be on this host, and what it does there cannot be known.
	c := modules.Checked{Barrier: modules.Host, Affects: &modules.Extent{}}
	if !isGuarded(it) && !s.Always && !it.Waits("always") {
		c.NeedsTrigger = "a request must say when it is made: give it `unless`, `only_if`, a `watch`, or `always: true`"
	}
	if s.Key != "" && s.Cert == "" && !it.Waits("cert") {
		c.Refuse("key", "`key` goes with `cert`")
	}
	if s.Password != "" && s.Username == "" && !it.Waits("username") {
		c.Refuse("password", "`password` goes with `username`")
	}
	if it.Waits("url") {
		return c
	}
	s.call().checkRequest(&c)
	for _, g := range s.guards() {
		if _, err := g.lookup(s); err != nil && c.Problems == nil {
			c.Refuse(g.field, "%v", err)
		}
	}
	return c
}

func planCall(ctx context.Context, it *requestItem) (modules.Plan, error) {
	s := &it.Spec
	plan := modules.Plan{Guarded: isGuarded(it)}
	switch {
	case !isDue(it.Resource, s.Always, plan.Guarded) && !it.Waits("always"):
		return modules.Plan{}, nil
	case len(it.Unknown) > 0:
		return modules.Plan{Action: modules.Deferred, Guarded: plan.Guarded}, nil
	case plan.Guarded && it.NoExec:
		return modules.Plan{Action: modules.Deferred, Guarded: true, Reason: "its guard was not asked"}, nil
	}
	call := s.call()
	if call.hasCredentials() {
		plan.SecretOutputs = []string{"body", "json"}
	}
	for _, g := range s.guards() {
		plan.Probed = true
		got, passes, err := g.ask(ctx, s)
		if err != nil {
			return plan, err
		}
		if passes != g.callsOnPass {
			plan.Reason = ""
			plan.Outputs, err = got.outputs(it.Resource)
			return plan, err
		}
		plan.Reason = g.describe(got, passes)
	}
	if _, err := call.client(); err != nil {
		return plan, err
	}
	plan.Action = modules.Run
	plan.Changes = []modules.Change{modules.Added("request", call.Method+" "+download.Display(call.HTTP))}
	if call.Body != "" {
		plan.Changes = append(plan.Changes, modules.Added("body", call.Body))
	}
	return plan, nil
}

func makeCall(ctx context.Context, it *requestItem) (modules.Outputs, error) {
	call := it.Spec.call()
	client, err := call.client()
	if err != nil {
		return nil, modules.Untouched(err)
	}
	got, err := call.exchange(ctx, client)
	if err != nil {
		return nil, err
	}
	if call.passes(got.status) {
		return got.outputs(it.Resource)
	}
	return nil, got.refusal(call)
}

// answer is a server's, with one byte more of its body than an output may have.
type answer struct {
	status int
	body   []byte
}

// exchange makes a request, and reads the answer. A server that cannot be reached is a missing prerequisite, which pending work may start.
func (s *httpSpec) exchange(ctx context.Context, client *http.Client) (answer, error) {
	// A redirect turns a call into a GET, and may lead a guard to a page for logging in. The success of either would say nothing.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := s.send(ctx, client)
	if err != nil {
		failure := s.unanswered(err)
		network, ok := errors.AsType[*net.OpError](err)
		if ok && network.Op == "dial" {
			failure.Missing = "server:"
			failure.Untouched = true
		}
		return answer{}, failure
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxOutput+1))
	if err != nil {
		return answer{}, s.unanswered(err)
	}
	return answer{status: response.StatusCode, body: body}, nil
}

// refusal is the failure of an answer with the wrong status. It has the start of the body, which often says why.
func (a answer) refusal(asked *httpSpec) *modules.Failure {
	const shown = 2000
	failure := asked.unexpected(a.status)
	failure.Output = strings.ToValidUTF8(string(a.body[:min(len(a.body), shown)]), "")
	if a.status/100 == 3 {
		failure.Advise("a request follows no redirect, so name the final address, or list this in `status`")
	}
	return failure
}

// outputs has the body only if some resource reads it, since it may hold a token that nobody has asked to see.
func (a answer) outputs(r *modules.Resource) (modules.Outputs, error) {
	outputs := modules.Outputs{"status": modules.JSON(a.status)}
	if !r.Wants("body") && !r.Wants("json") {
		return outputs, nil
	}
	if len(a.body) > maxOutput || !utf8.Valid(a.body) {
		return nil, modules.Fail("url", "the answer is not UTF-8 text of up to 16 MiB, so it cannot be an output")
	}
	outputs["body"] = modules.JSON(string(a.body))
	value := jsontext.Value(bytes.TrimSpace(a.body))
	if !value.IsValid() {
		value = jsontext.Value("null")
	}
	outputs["json"] = value
	return outputs, nil
}

func (a answer) value() (value any, isJSON bool) {
	err := json.Unmarshal(a.body, &value, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return value, err == nil
}
