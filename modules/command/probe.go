package command

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"gopkg.in/yaml.v3"
)

type probeSpec struct {
	Run       Script            `json:"run"`
	Parse     string            `json:"parse"`
	ExitCodes []int             `json:"exit_codes"`
	Cwd       string            `json:"cwd"`
	Env       map[string]string `json:"env"`
	User      string            `json:"user"`
}

type probeItem = modules.Item[probeSpec, struct{}]

func probeKind() modules.Kind {
	return modules.Define(modules.Definition[probeSpec, struct{}]{
		Info:  modules.Info{Name: "probe", Schema: schemas.Of("probe"), Batches: true},
		Check: checkProbe,
		Plan:  planProbes,
	})
}

// asGuard gives the command whose only guard is the probe, since the two are run and ordered alike.
func asGuard(it *probeItem) *item {
	s := &it.Spec
	return &item{Resource: it.Resource, Spec: Spec{OnlyIf: s.Run, Cwd: s.Cwd, Env: s.Env, User: s.User}}
}

func checkProbe(it *probeItem) modules.Checked {
	guarded := check(asGuard(it))
	return modules.Checked{
		Problems: guarded.Problems,
		Edges:    guarded.Edges,
		Probes:   guarded.Probes,
		Asks:     true,
	}
}

func planProbes(ctx context.Context, b modules.Batch[probeSpec, struct{}]) []modules.Plan {
	planner := fileplan.New(b.Env)
	return b.PlanEach(ctx, func(ctx context.Context, it *probeItem) (modules.Plan, error) {
		if it.NoExec || len(it.Unknown) > 0 {
			return modules.Plan{Action: modules.Deferred, Guarded: true, Reason: "it was not run"}, nil
		}
		plan := modules.Plan{Guarded: true, Probed: true}
		result, err := runProbe(ctx, host{item: asGuard(it), planner: planner}, "the probe")
		if err != nil {
			return plan, err
		}
		plan.Outputs, err = it.Spec.outputs(result)
		return plan, err
	})
}

// runProbe runs a program that only reads. what names it in an error.
func runProbe(ctx context.Context, h host, what string) (proc.Result, error) {
	command, err := h.command(ctx, h.Spec.OnlyIf)
	if err != nil {
		return proc.Result{}, err
	}
	command.Limit = maxOutput
	result, err := proc.Run(ctx, command)
	return result, unanswered("run", what, result, err)
}

func (s *probeSpec) outputs(result proc.Result) (modules.Outputs, error) {
	answers := s.ExitCodes
	if answers == nil {
		answers = []int{0}
	}
	if !slices.Contains(answers, result.ExitCode) {
		failure := modules.Fail("run", "the probe exited with %d; if that is an answer, list it in `exit_codes`", result.ExitCode)
		failure.Output = result.Output()
		return nil, failure
	}
	if err := checkOutput(result); err != nil {
		return nil, err
	}
	value, err := parse(s.Parse, result.Stdout)
	if err != nil {
		// The parser's words may quote what was printed, which is withheld for a sensitive resource.
		return nil, &modules.Failure{Field: "parse", Message: "what it printed is not " + strings.ToUpper(s.Parse), Output: err.Error()}
	}
	return modules.Outputs{
		"value":          value,
		"stdout":         modules.JSON(proc.Value(result.Stdout)),
		modules.ExitCode: modules.JSON(result.ExitCode),
	}, nil
}

// parse reads what a probe has printed. If that is nothing, JSON and YAML give null.
func parse(format string, printed []byte) (jsontext.Value, error) {
	text := strings.TrimSpace(string(printed))
	switch {
	case format == "lines":
		lines := []string{}
		for line := range strings.Lines(string(printed)) {
			lines = append(lines, strings.TrimRight(line, "\r\n"))
		}
		return modules.JSON(lines), nil
	case format == "yaml":
		return parseYAML(printed)
	case format == "json" && text == "":
		return jsontext.Value("null"), nil
	case format == "json":
		value := jsontext.Value(text)
		err := value.Compact()
		return value, err
	}
	return modules.JSON(text), nil
}

func parseYAML(printed []byte) (jsontext.Value, error) {
	var document any
	if err := yaml.Unmarshal(printed, &document); err != nil {
		return nil, err
	}
	return json.Marshal(document, json.Deterministic(true))
}
