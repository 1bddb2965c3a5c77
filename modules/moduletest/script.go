package moduletest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// Script is a Scenario written in YAML and shell, for a kind in any language. Its commands run in a scratch folder.
type Script struct {
	// Kind is without the plugin's name.
	Kind  string    `yaml:"kind"`
	Setup string    `yaml:"setup"`
	Spec  yaml.Node `yaml:"spec"`
	// Absent is by default Spec with `state: absent`, if the kind has a state.
	Absent yaml.Node `yaml:"absent"`
	// Observe by default lists the scratch folder with its content.
	Observe string `yaml:"observe"`
	Verify  string `yaml:"verify"`
	Drifts  map[string]struct {
		Run   string   `yaml:"run"`
		Paths []string `yaml:"paths"`
	} `yaml:"drifts"`
	Inert  []string `yaml:"inert"`
	Break  string   `yaml:"break"`
	Mend   string   `yaml:"mend"`
	Export []string `yaml:"export"`
}

// ReadScripts reads a list of scripts.
func ReadScripts(data []byte) (scripts []Script, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(&scripts); err != nil {
		return nil, err
	}
	for _, s := range scripts {
		if s.Spec.IsZero() || s.Verify == "" || s.Break == "" || s.Mend == "" {
			return nil, fmt.Errorf("the scenario of %q needs a spec, and the commands verify, break and mend", s.Kind)
		}
	}
	return scripts, nil
}

// ExampleScript is what can be tried of a kind knowing only the example in its schema.
func ExampleScript(topic modules.Topic) (Script, error) {
	var example struct {
		Resources map[string]map[string]yaml.Node `yaml:"resources"`
	}
	err := yaml.Unmarshal([]byte(topic.ExampleFile()), &example)
	for _, resource := range example.Resources {
		for kind, spec := range resource {
			_, own, _ := strings.Cut(topic.Name, ".")
			_, name, _ := strings.Cut(kind, ".")
			if name == own {
				return Script{Kind: own, Spec: spec}, nil
			}
		}
	}
	return Script{}, cmp.Or(err, errors.New("its schema has no x-example that uses it"))
}

// fatal ends a script, as it would end a test.
type fatal struct{ error }

// scriptT is the T of a script.
type scriptT struct {
	ctx context.Context
	// dir holds its temporary folders, and work is where its commands run.
	dir, work string
}

func (scriptT) Helper()                           {}
func (scriptT) Fatalf(format string, args ...any) { panic(fatal{fmt.Errorf(format, args...)}) }
func (t scriptT) Context() context.Context        { return t.ctx }

func (t scriptT) TempDir() string {
	dir, err := os.MkdirTemp(t.dir, "")
	if err != nil {
		t.Fatalf("%v", err)
	}
	return dir
}

// try runs a shell command, and gives its standard output.
func (t scriptT) try(command string) (string, error) {
	ctx, cancel := context.WithTimeout(t.ctx, 5*time.Minute)
	defer cancel()
	result, err := proc.Run(ctx, proc.Command{Argv: []string{"/bin/sh", "-ec", command}, Dir: t.work})
	if err != nil {
		return "", err
	}
	if result.ExitCode != 0 {
		return "", fmt.Errorf("`%s` exited with %d\n%s", command, result.ExitCode, result.Output())
	}
	return string(result.Stdout), nil
}

// must is try for a command whose failure ends the script.
func (t scriptT) must(command string) string {
	out, err := t.try(command)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return out
}

// Run runs the script on a kind of a family. work is an empty folder, and the kind's working directory; temp is another.
func (s *Script) Run(ctx context.Context, family modules.Family, work, temp string) (err error) {
	defer func() {
		cause := recover()
		if cause != nil {
			stopped, ok := cause.(fatal)
			if !ok {
				panic(cause)
			}
			err = stopped.error
		}
	}()
	t := scriptT{ctx: ctx, dir: temp, work: work}
	scenario := s.scenario(t, family)
	t.must(s.Setup)
	if s.Verify == "" {
		scenario.runBlind()
	} else {
		Run(scenario)
	}
	return nil
}

// scenario turns the script's commands into the functions of a Scenario.
func (s *Script) scenario(t scriptT, family modules.Family) Scenario {
	const listFolder = "find . | sort; find . -type f | sort | xargs -r -d '\\n' cksum"
	scenario := Scenario{
		Driver:  Driver{T: t, Family: family, Kind: family.Name + "." + s.Kind, Dir: t.work},
		Spec:    oneLine(t, &s.Spec),
		Absent:  oneLine(t, &s.Absent),
		Inert:   s.Inert,
		Export:  s.Export,
		Drifts:  map[string]Drift{},
		Observe: func() string { return t.must(cmp.Or(s.Observe, listFolder)) },
		Verify: func() error {
			_, err := t.try(s.Verify)
			return err
		},
		Break: func() func() {
			t.must(s.Break)
			return func() { t.must(s.Mend) }
		},
	}
	for field, drift := range s.Drifts {
		scenario.Drifts[field] = Drift{Do: func() { t.must(drift.Run) }, Paths: drift.Paths}
	}
	if s.Absent.IsZero() && slices.ContainsFunc(scenario.shape().Fields, isState) {
		scenario.Absent = "{state: absent, <<: " + scenario.Spec + "}"
	}
	return scenario
}

// runBlind is the part of the suite that needs no second view of the system.
func (s *Scenario) runBlind() {
	before := s.Observe()
	s.Plan(s.Spec)
	if s.Observe() != before {
		s.T.Fatalf("planning wrote in the working directory")
	}
	plan := s.Converge(s.Spec)
	if !plan.Action.Works() {
		s.T.Fatalf("the first plan is %s, so the example shows nothing", plan.Action)
	}
	if s.Absent == "" {
		return
	}
	first := s.Converge(s.Absent)
	second := s.Converge(s.Absent)
	if !first.Action.Works() || second.Action.Works() {
		s.T.Fatalf("the first removal must have work, and the second none")
	}
}

// oneLine spells YAML on one line, as a Driver takes it.
func oneLine(t T, n *yaml.Node) string {
	if n.IsZero() {
		return ""
	}
	var flow func(n *yaml.Node)
	flow = func(n *yaml.Node) {
		n.HeadComment = ""
		n.LineComment = ""
		n.FootComment = ""
		if n.Kind != yaml.ScalarNode {
			n.Style = yaml.FlowStyle
		} else if strings.Contains(n.Value, "\n") {
			n.Style = yaml.DoubleQuotedStyle
		}
		for _, child := range n.Content {
			flow(child)
		}
	}
	flow(n)
	text, err := yaml.Marshal(n)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return strings.TrimSpace(string(text))
}
