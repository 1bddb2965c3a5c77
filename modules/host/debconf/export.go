package debconf

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// noNames is modules.ErrNoNames in this kind's words.
type noNames struct{}

func (noNames) Error() string { return "name the packages or the questions whose answers to export" }
func (noNames) Unwrap() error { return modules.ErrNoNames }

// export describes the answers to the named questions, and to those of the named packages.
// Without names it gives none, since nothing tells a chosen answer from one that a script has left.
func (k *kind) export(_ context.Context, _ modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	if len(request.Names) == 0 {
		return nil, noNames{}
	}
	db := openDatabase(k.system)
	answers, errAnswers := db.answers()
	templates, errTemplates := db.templates()
	passwords, errPasswords := db.passwords()
	if errors.Is(errPasswords, fs.ErrPermission) {
		errPasswords = nil
	}
	if err := errors.Join(errAnswers, errTemplates, errPasswords); err != nil {
		return nil, err
	}
	stored := maps.Clone(passwords)
	maps.Copy(stored, answers)
	var all []modules.Exported
	for _, question := range lists.SortedKeys(stored) {
		r := stored[question]
		owners := r.list("Owners")
		isNamed := slices.ContainsFunc(request.Names, func(name string) bool { return name == question || slices.Contains(owners, name) })
		_, isAnswered := r["Value"]
		if isNamed && isAnswered && owners != nil {
			all = append(all, describe(question, r, templates[r["Template"]]["Type"]))
		}
	}
	if all == nil {
		return nil, fmt.Errorf("debconf has no answer for %s", request.Names[0])
	}
	return all, nil
}

func describe(question string, r record, questionType string) modules.Exported {
	s := spec{Package: r.list("Owners")[0], Question: question, Type: questionType, Value: []string{r["Value"]}}
	if !slices.Contains(r.list("Flags"), "seen") {
		s.Seen = new(false)
	}
	if s.Type == "error" || check(&item{Resource: &modules.Resource{}, Spec: s}).Problems != nil {
		return modules.Exported{Note: "the answer to " + question + " is not one that can be declared"}
	}
	exported := modules.Exported{ID: question, Object: keyOf(question), Spec: modules.JSON(s)}
	if s.isPassword() {
		exported.Private = []string{"value"}
		exported.Whole = true
	}
	return exported
}
