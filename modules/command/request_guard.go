package command

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/download"
)

// requestGuard is a GET whose answer decides whether a request is made.
type requestGuard struct {
	URL      string         `json:"url"`
	Status   []int          `json:"status"`
	Contains string         `json:"contains"`
	JSON     jsontext.Value `json:"json"`

	field string
	// callsOnPass is set if the request is made when the guard passes, and not when it fails.
	callsOnPass bool
}

// guards lists those that are declared, in the order in which they are asked.
func (s *requestSpec) guards() []requestGuard {
	var all []requestGuard
	if s.OnlyIf != nil {
		g := *s.OnlyIf
		g.field = "only_if"
		g.callsOnPass = true
		all = append(all, g)
	}
	if s.Unless != nil {
		g := *s.Unless
		g.field = "unless"
		all = append(all, g)
	}
	return all
}

// lookup gives the guard's GET. It stays at the request's server, since it has the request's credentials.
func (g *requestGuard) lookup(s *requestSpec) (*httpSpec, error) {
	own, ownErr := url.Parse(s.URL)
	relative, err := url.Parse(g.URL)
	if ownErr != nil || err != nil {
		return nil, errors.New("its `url` is not an address")
	}
	address := own.ResolveReference(relative)
	switch {
	case address.Scheme != own.Scheme || !strings.EqualFold(address.Host, own.Host):
		return nil, errors.New("a guard must ask the server that the request goes to, since it sends the same credentials")
	case s.Method == http.MethodGet && address.String() == own.String():
		return nil, errors.New("a plan would make the request itself by asking this guard; give the guard a `url` that only reads")
	}
	get := s.httpSpec
	get.HTTP = address.String()
	get.addressField = g.field
	get.Method = http.MethodGet
	get.Body = ""
	get.Status = g.Status
	if g.JSON != nil {
		get.suggestHeader("Accept", "application/json")
	}
	return &get, nil
}

// ask fails unless the server says yes or no: a refused login must not pass for a missing object.
func (g *requestGuard) ask(ctx context.Context, s *requestSpec) (got answer, passes bool, err error) {
	get, err := g.lookup(s)
	if err != nil {
		return got, false, modules.Fail(g.field, "%v", err)
	}
	client, err := get.client()
	if err != nil {
		return got, false, err
	}
	got, err = get.exchange(ctx, client)
	if err != nil {
		return got, false, err
	}
	isAnswer := got.status/100 == 2 || got.status == http.StatusNotFound || got.status == http.StatusGone
	address := download.Display(get.HTTP)
	switch {
	case !get.passes(got.status) && isAnswer:
		return got, false, nil
	case !get.passes(got.status):
		return got, false, fmt.Errorf("the guard `%s` gave no answer: %w", g.field, got.refusal(get))
	case len(got.body) > maxOutput && (g.Contains != "" || g.JSON != nil):
		return got, false, modules.Fail(g.field, "the answer of %s is longer than 16 MiB, which is the limit for a guard", address)
	case g.JSON == nil:
		return got, bytes.Contains(got.body, []byte(g.Contains)), nil
	}
	var want any
	have, isJSON := got.value()
	if err := json.Unmarshal(g.JSON, &want); err != nil || !isJSON {
		return got, false, modules.Fail(g.field, "the answer of %s is not JSON", address)
	}
	return got, holds(have, want) && bytes.Contains(got.body, []byte(g.Contains)), nil
}

// describe says why the guard lets the request be made.
func (g *requestGuard) describe(got answer, passes bool) string {
	reason := fmt.Sprintf("`%s` was answered with %d", g.field, got.status)
	if !passes && got.status/100 == 2 {
		return reason + ", and does not match"
	}
	return reason
}

// holds reports whether a value has all of another. A key that is missing counts as null.
func holds(have, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		mapping, isMapping := have.(map[string]any)
		for key, value := range want {
			if !holds(mapping[key], value) {
				return false
			}
		}
		return isMapping
	case []any:
		list, isList := have.([]any)
		for _, wanted := range want {
			if !slices.ContainsFunc(list, func(item any) bool { return holds(item, wanted) }) {
				return false
			}
		}
		return isList
	}
	return have == want
}
