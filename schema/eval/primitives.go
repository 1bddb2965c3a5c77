package eval

import "github.com/trueup-dev/trueup/schema/value"

// primitives are what the rewriter puts into an expression. No user can call them.
func primitives() map[string]Function {
	return map[string]Function{
		"_name":     {Least: 2, Most: 2, Free: true, Call: callName},
		"_member":   {Least: 4, Most: 4, Free: true, Call: callMember},
		"_operator": {Least: 3, Most: 3, Call: callOperator},

		// These give one of the library's operators or functions what it expects. Being
		// charged for their result, they also cover the work that is then done on it.
		"_text":    unary(func(_ *Evaluation, v any) (any, error) { return value.Text(v) }),
		"_list":    unary(func(_ *Evaluation, v any) (any, error) { return value.List(v) }),
		"_truth":   unary(func(_ *Evaluation, v any) (any, error) { return value.Holds(v) }),
		"_plain":   converting(value.AsText),
		"_numbers": converting(value.AsNumber),
		"_json":    converting(value.AsJSON),
		"_keep":    free(unary(unchanged)),

		// These count work, or note an empty part.
		"_made":     unary(unchanged),
		"_pairwise": unary(countPairs),
		"_turn":     free(unary(func(e *Evaluation, v any) (any, error) { return v, e.CountTurns(1) })),
		"_part":     free(unary(func(e *Evaluation, v any) (any, error) { return e.part(v), nil })),
	}
}

func callName(e *Evaluation, args []any) (any, error) {
	return e.Name(args[0].(string), args[1].(bool))
}

func callMember(e *Evaluation, args []any) (any, error) {
	return e.Member(args[0], args[1], args[2].(bool), args[3].(string))
}

func callOperator(e *Evaluation, args []any) (any, error) {
	return e.Operator(args[0].(string), args[1], args[2])
}

func converting(convert value.Conversion) Function {
	return unary(func(e *Evaluation, v any) (any, error) { return e.Finished(v, convert) })
}

func unchanged(_ *Evaluation, v any) (any, error) { return v, nil }

// countPairs charges for comparing each item of a list with every other.
func countPairs(e *Evaluation, v any) (any, error) {
	list, _ := v.([]any) // anything else is refused by the function that it goes to
	return v, e.exert(effort{bytes: len(list) * len(list)})
}
