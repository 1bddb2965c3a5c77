package source

import (
	"errors"
	"strings"
	"testing"

	"github.com/hashicorp/go-multierror"
	"gopkg.in/yaml.v3"
)

func TestJinjaIsToldFromOtherBraces(t *testing.T) {
	for text, want := range map[string]bool{
		`{{ lookup('env', 'X') }}`: true, `{{a[0]}}`: true, `{% if x %}y{% endif %}`: true, `{# note #}`: true, "{{\n x }}": true, `{{ 0.5 }}`: true,
		`{"a": {"b": 1}}`: false, `${#items[@]}`: false, `{{ .Name }}`: false, `{{json .}}`: false, `{{ if .x }}y{{ end }}`: false,
		`{{ $labels.instance }}`: false, `${{ vars.a }}`: false, `${{ '{{' }} a }}`: false,
	} {
		got := HoldsJinja(&yaml.Node{Value: text})
		if got != want {
			t.Errorf("%s gives %v", text, got)
		}
	}
}

func TestEveryPartOfAListOfErrorsIsAProblem(t *testing.T) {
	placed := &Problem{Position: Position{File: "f", Line: 2, Column: 1}, Message: "placed"}
	nested := errors.Join(errors.New("second"), placed)
	problems := ProblemsOf(multierror.Append(errors.New("first"), nested, placed))
	var got []string
	for _, problem := range problems {
		got = append(got, problem.Error())
	}
	if strings.Join(got, "; ") != "first; second; f:2:1: placed" {
		t.Errorf("the problems are %q", got)
	}
}

func FuzzScan(f *testing.F) {
	for _, seed := range []string{"a ${{ b }} c", "$${{ x", "$$${{", "${{ '}}' }}", "${{ {a: {b: 1}} }}", "${{ \"\\", "${{}}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range Segments(text) {
			invented := s.Expression && !strings.Contains(text, s.Text)
			if s.Text == "" || invented {
				t.Fatalf("%q gives the segment %+v", text, s)
			}
		}
		segments, err := Scan(Escape(text))
		var back strings.Builder
		for _, s := range segments {
			if !s.Expression {
				back.WriteString(s.Text)
			}
		}
		if err != nil || back.String() != text {
			t.Fatalf("%q comes back from Escape as %q, %v", text, back.String(), err)
		}
	})
}
